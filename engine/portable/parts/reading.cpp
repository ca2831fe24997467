#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/portable/parts/reading.hpp>
#include <millrace/engine/portable/parts/side_inputs.hpp>
#include <millrace/engine/runtime/split.hpp>

#include <algorithm>

namespace millrace::portable {

namespace {

using namespace std::chrono_literals;

/// An endless split goes back to the runner after the first of these if it has caught up, and else after the second.
constexpr auto kShortestRead = 100ms;
constexpr auto kLongestRead = 1s;
/// Its reader is kept this long, in case it comes back.
constexpr auto kKeptFor = 60s;

/// A split on its way to a worker.
struct Restriction {
  /// What Split::save() wrote, or with `ordinal` the element that it is made from.
  Bytes bytes;
  std::optional<int64_t> ordinal;
  double size = 1;
  /// Of an endless split that has been read before. The token names the reader that is at this position.
  Timestamp watermark = Timestamp::min();
  int64_t next_split_id = kNoSplit + 1;
  std::string token;
  bool is_draining = false;
  /// Its input element's, if it travels with another.
  std::optional<Timestamp> timestamp;

  static std::optional<Restriction> of(const Split& split) {
    Encoder saved;
    if (!split.save(saved)) return std::nullopt;
    return Restriction{.bytes = {std::string(saved.view())}, .size = split.remaining()};
  }

  Bytes encode() const {
    Encoder out;
    Coder<Fields>::encode({bytes, ordinal, size, watermark, next_split_id, token, is_draining, timestamp}, out);
    return {std::string(out.view())};
  }

  static Restriction decode(const Bytes& encoded) {
    if (encoded.data.empty()) throw Error("the runner is running a read again that was split while it ran");
    Decoder in(encoded.data);
    Fields fields;
    Coder<Fields>::decode(in, fields);
    return std::apply([](auto&... field) { return Restriction{std::move(field)...}; }, fields);
  }

 private:
  using Fields = std::tuple<Bytes, std::optional<int64_t>, double, Timestamp, int64_t, std::string, bool,
                            std::optional<Timestamp>>;
};

/// An operator that gives any number of results for each row.
template <class Emit>
Implementation for_each_row(Emit emit) {
  struct Loop final : Operator {
    Loop(NodeContext& context, const Emit& of_row) : Operator(context), emit(of_row) {}
    void process(const Batch& batch) override {
      Outlet& out = context().output();
      out.begin(batch);
      for (size_t row = 0; row < batch.size; ++row) {
        try {
          emit(batch, row, out);
        } catch (...) {
          context().recover(batch, row, out.retract_row());
        }
        out.end_row();
      }
      out.flush();
    }
    const Emit& emit;
  };
  return {.make_operator = [emit = std::move(emit)](NodeContext& context) {
    return std::make_unique<Loop>(context, emit);
  }};
}

/// Hands one split that exists already to the stage that reads it.
class OneSplit final : public Source {
 public:
  explicit OneSplit(std::unique_ptr<Split> split) : split_(std::move(split)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::move(split_));
    return splits;
  }

 private:
  mutable std::unique_ptr<Split> split_;
};

/// One split, in a job of its own.
struct Reader {
  /// Valid until the job has ended.
  Split* split = nullptr;
  std::optional<InnerJob> job;
  SteadyTime last_used;
};

/// The readers of endless splits that the runner has back, by their tokens.
class ParkedReaders {
 public:
  void park(const std::string& token, std::unique_ptr<Reader> reader) {
    reader->last_used = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    std::erase_if(readers_, [&](const auto& entry) { return entry.second->last_used + kKeptFor < reader->last_used; });
    readers_.emplace(token, std::move(reader));
  }

  std::unique_ptr<Reader> take(const std::string& token) {
    const std::lock_guard lock(mutex_);
    auto node = readers_.extract(token);
    return node ? std::move(node.mapped()) : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Reader>> readers_;
};

class ReadOperator final : public Operator, private Splittable {
 public:
  ReadOperator(NodeContext& context, const Reading& reading, Bundle& bundle)
      : Operator(context),
        reading_(reading),
        bundle_(bundle),
        parked_(bundle.cache().find<ParkedReaders>("#readers", [] { return std::make_shared<ParkedReaders>(); })) {}

  void teardown() override { reader_.reset(); }

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size; ++row) {
      const Restricted& element = batch.values<SizedRestricted>()[row].key;
      element_ = element.key;
      stamp_ = {
          .size = 1, .timestamps = batch.timestamps[row], .windows = batch.windows[row], .panes = batch.panes[row]};
      const Restriction restriction = Restriction::decode(element.value);
      size_ = restriction.size;
      reader_ = parked_->take(restriction.token);
      if (reader_) {
        reader_->job->attach(bundle_, context());
        if (restriction.is_draining) reader_->job->drain();
      } else {
        open(restriction);
      }
      if (reading_.source->splits_are_finite) {
        read_to_the_end(Timestamp::min(), this);
      } else if (restriction.is_draining) {
        // What is left of it must not come back, or it would be truncated again.
        read_to_the_end(restriction.watermark, nullptr);
      } else {
        read_endless(restriction);
      }
      reader_.reset();
    }
  }

  /// The source's input element, without its value.
  Batch input_of(const Restriction& restriction) const {
    Batch input = stamp_;
    if (restriction.timestamp) input.timestamps = *restriction.timestamp;
    return input;
  }

  std::unique_ptr<Split> split_of(const Restriction& restriction) const {
    const Source& source = *reading_.source->source;
    Decoder in(restriction.bytes.data);
    if (!restriction.ordinal) return source.restore(in);
    const std::unique_ptr<Column> column = reading_.input_type->make_column();
    Batch input = input_of(restriction);
    input.slots = column->reserve(1);
    StringArena arena;
    column->decode(0, in, arena);
    std::vector<std::unique_ptr<Split>> splits = source.make_splits(input, 0);
    if (std::cmp_greater_equal(*restriction.ordinal, splits.size()))
      throw Error("an input is gone since it was listed");
    return std::move(splits[*restriction.ordinal]);
  }

  void open(const Restriction& restriction) {
    std::unique_ptr<Split> split = split_of(restriction);
    reader_ = std::make_unique<Reader>();
    reader_->split = split.get();
    Excerpt excerpt = reading_.excerpt;
    excerpt.transforms[0].implementation = std::make_shared<const Implementation>(
        read_splits(std::make_shared<OneSplit>(std::move(split)), reading_.source->splits_are_finite));
    InnerJob& job = reader_->job.emplace(excerpt, bundle_, context());
    job.services().resume(job.services().id(), restriction.next_split_id);
    job.start();
    Batch input = input_of(restriction);
    input.slots = &element_;
    job.push(0, input);
    job.close_inputs();
    // The first step reads already.
    if (restriction.is_draining) job.drain();
    job.step(std::chrono::steady_clock::now());
  }

  void read_to_the_end(Timestamp watermark, Splittable* splittable) {
    InnerJob& job = *reader_->job;
    bundle_.hold_watermark(watermark);
    while (!job.has_ended()) {
      bundle_.look_up(splittable);
      job.step(std::chrono::steady_clock::now() + kShortestRead);
    }
    job.finish();
  }

  void read_endless(const Restriction& restriction) {
    InnerJob& job = *reader_->job;
    bundle_.hold_watermark(restriction.watermark);
    const SteadyTime began = std::chrono::steady_clock::now();
    for (bool is_due = false; !is_due && !job.has_ended();) {
      bundle_.look_up();
      const bool was_busy = job.step(began + kShortestRead);
      is_due = std::chrono::steady_clock::now() >= began + (was_busy ? kLongestRead : kShortestRead);
    }
    if (job.has_ended()) return job.finish();
    job.end_bundle();

    Split& split = *reader_->split;
    std::optional<Restriction> rest = Restriction::of(split);
    if (!rest) throw Error("this endless input cannot save its position, which a distributed runner needs");
    if (const auto sync = split.take_sync()) sync();
    if (auto acknowledge = split.take_acknowledgement()) bundle_.when_committed(std::move(acknowledge));
    rest->watermark = std::max(restriction.watermark, reached(job));
    rest->timestamp = restriction.timestamp;
    rest->next_split_id = static_cast<int64_t>(job.services().next_split_id());
    rest->token = random_name(16);
    leave(*rest, rest->watermark);
    parked_->park(rest->token, std::move(reader_));
  }

  Timestamp reached(InnerJob& job) const {
    Timestamp earliest = reading_.timed_outputs.empty() ? Timestamp::min() : Window::global().max_timestamp();
    for (const size_t output : reading_.timed_outputs) earliest = std::min(earliest, job.output_watermark(output));
    return earliest;
  }

  void leave(const Restriction& rest, Timestamp watermark) {
    const SizedRestricted element{{element_, rest.encode()}, rest.size};
    Batch residual = stamp_;
    residual.slots = &element;
    bundle_.leave(residual, watermark);
  }

  double fraction_left() const override { return size_ > 0 ? std::min(reader_->split->remaining() / size_, 1.0) : 0; }

  bool split(double fraction) override {
    const std::unique_ptr<Split> given = reading_.splits_dynamically ? reader_->split->split_off(fraction) : nullptr;
    if (!given) return false;
    const std::optional<Restriction> rest = Restriction::of(*given);
    if (!rest) throw Error("what a split gives away must be able to save its position");
    size_ -= rest->size;
    leave(*rest, stamp_.timestamps[0]);
    const UserScope scope(context().user());
    Counter("millrace", "dynamic_splits").inc();
    return true;
  }

  const Reading& reading_;
  Bundle& bundle_;
  std::shared_ptr<ParkedReaders> parked_;
  // Of the element in hand.
  Bytes element_;
  Batch stamp_;
  double size_ = 0;
  std::unique_ptr<Reader> reader_;
};

class SplitReleaser final : public Operator {
 public:
  SplitReleaser(NodeContext& context, Bundle& bundle) : Operator(context), bundle_(bundle) {}

 private:
  void process(const Batch& /*impulse*/) override {
    Outlet& out = context().output();
    unpack_side_input(bundle_, 0, Window::global(), out.type(), [&](const Batch& splits) {
      for (size_t row = 0; row < splits.size; ++row) {
        Restriction restriction = Restriction::decode(splits.values<Bytes>()[row]);
        restriction.timestamp = splits.timestamps[row];
        out.stamp(Timestamp::min(), splits.windows[row], splits.panes[row]);
        out.add<Bytes>() = restriction.encode();
      }
    });
    out.flush();
  }

  Bundle& bundle_;
};

}  // namespace

Implementation make_splits(std::shared_ptr<const Source> source, ElementTypePtr input_type, size_t workers) {
  return for_each_row(
      [source = std::move(source), type = std::move(input_type), workers](const Batch& batch, size_t row, Outlet& out) {
        int64_t ordinal = -1;
        for (const std::unique_ptr<Split>& split : source->make_splits(batch, row)) {
          ++ordinal;
          const std::vector<std::unique_ptr<Split>> parts = split->divide(workers);
          for (const std::unique_ptr<Split>& part : parts) {
            const std::optional<Restriction> saved = Restriction::of(*part);
            if (!saved) throw Error("what a split divides into must be able to save its position");
            out.add<Bytes>() = saved->encode();
          }
          if (!parts.empty()) continue;
          std::optional<Restriction> whole = Restriction::of(*split);
          if (!whole) {
            Encoder element;
            type->encode(batch, row, element);
            whole = Restriction{.bytes = {std::string(element.view())}, .ordinal = ordinal, .size = split->remaining()};
          }
          out.add<Bytes>() = whole->encode();
        }
      });
}

Implementation release_splits(Bundle& bundle) {
  return {
      .make_operator = [&bundle](NodeContext& context) { return std::make_unique<SplitReleaser>(context, bundle); }};
}

Implementation pair_with_restriction() {
  // Runners place endless splits by their element.
  return for_each_row([](const Batch& batch, size_t row, Outlet& out) {
    out.add<Restricted>() = {{random_name(8)}, batch.values<Bytes>()[row]};
  });
}

Implementation size_restrictions() {
  return for_each_row([](const Batch& batch, size_t row, Outlet& out) {
    const Restricted& element = batch.values<Restricted>()[row];
    const double size = Restriction::decode(element.value).size;
    out.add<SizedRestricted>() = {element, size};
  });
}

Implementation truncate_restrictions() {
  return for_each_row([](const Batch& batch, size_t row, Outlet& out) {
    SizedRestricted element = batch.values<SizedRestricted>()[row];
    Restriction restriction = Restriction::decode(element.key.value);
    restriction.is_draining = true;
    element.key.value = restriction.encode();
    out.add<SizedRestricted>() = std::move(element);
  });
}

Implementation read_restrictions(std::shared_ptr<const Reading> reading, Bundle& bundle) {
  return {.make_operator = [reading = std::move(reading), &bundle](NodeContext& context) {
    return std::make_unique<ReadOperator>(context, *reading, bundle);
  }};
}

}  // namespace millrace::portable
