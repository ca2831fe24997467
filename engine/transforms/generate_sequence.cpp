#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace millrace {

namespace {

Timestamp wall_time() { return std::chrono::system_clock::now(); }

/// In blocks of a fixed size, which compilers turn into vector code.
void count_from(int64_t first, int64_t* to, size_t count) {
  constexpr size_t kBlock = 16;
  size_t at = 0;
  for (; at + kBlock <= count; at += kBlock) {
    const int64_t base = first + static_cast<int64_t>(at);
#pragma GCC unroll 16
    for (size_t i = 0; i < kBlock; ++i) to[at + i] = base + static_cast<int64_t>(i);
  }
  for (; at < count; ++at) to[at] = first + static_cast<int64_t>(at);
}

}  // namespace

class GenerateSequence::Numbers final : public Split {
 public:
  Numbers(const GenerateSequence& sequence, OffsetRange rest, Timestamp began, Timestamp clock)
      : sequence_(sequence), rest_(rest), began_(began), clock_(clock) {}

  ReadResult read(Turn& turn) override {
    if (rest_.size() == 0) return ReadResult::done;
    const bool finite = sequence_.is_finite();
    // Shares shrink towards the end, so that lanes finish together.
    uint64_t count = std::clamp<uint64_t>(rest_.size() / (4 * turn.lanes()), 1, finite ? kFiniteShare : kEndlessShare);
    if (!finite) clock_ = std::max(clock_, turn.context().now());
    if (sequence_.rate_) {
      const Rate rate = *sequence_.rate_;
      const auto emitted = static_cast<long double>(OffsetRange{sequence_.range_.from, rest_.from}.size());
      const auto elapsed = static_cast<long double>((wall_time() - began_).count());
      const long double due = std::floor(elapsed * rate.count / rate.period.count()) + 1 - emitted;
      if (due < 1) return wait(turn, std::ceil(emitted * rate.period.count() / rate.count) - elapsed);
      count = static_cast<uint64_t>(std::min<long double>(count, due));
    }
    const OffsetRange share = rest_.take_front(count);
    const Timestamp made = clock_;
    turn.pass();
    emit(share, made, turn);
    return ReadResult::more;
  }

  Timestamp watermark() const override {
    if (rest_.size() == 0) return Timestamp::max();
    Timestamp next = clock_;
    if (sequence_.stamp_) sequence_.stamp_(rest_.from, {&next, 1});
    return next;
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    // Numbers that come at a rate, or without end, are not there yet.
    const bool are_all_due = sequence_.is_finite() && !sequence_.rate_;
    inputs.push_back({.name = "sequence",
                      .backlog = are_all_due ? std::optional<uint64_t>(rest_.size()) : std::nullopt,
                      .unit = InputStatus::Unit::records});
  }

  bool save(Encoder& out) const override {
    Coder<int64_t>::encode(rest_.from, out);
    Coder<Timestamp>::encode(began_, out);
    Coder<Timestamp>::encode(clock_, out);
    if (rest_.to != sequence_.range_.to) Coder<int64_t>::encode(rest_.to, out);
    return true;
  }

  std::vector<std::unique_ptr<Split>> divide(size_t workers) override {
    std::vector<std::unique_ptr<Split>> parts;
    if (!sequence_.is_finite()) return parts;
    for (const OffsetRange& part : rest_.split_into(workers))
      parts.push_back(std::make_unique<Numbers>(sequence_, part, began_, clock_));
    return parts;
  }
  double remaining() const override { return sequence_.is_finite() ? static_cast<double>(rest_.size()) : 1; }
  std::unique_ptr<Split> split_off(double fraction) override {
    OffsetRangeTracker tracker(rest_);
    const std::optional<OffsetRange> given = sequence_.is_finite() ? tracker.try_split(fraction) : std::nullopt;
    rest_ = tracker.restriction();
    return given ? std::make_unique<Numbers>(sequence_, *given, began_, clock_) : nullptr;
  }

 private:
  static constexpr uint64_t kFiniteShare = 65536;
  static constexpr uint64_t kEndlessShare = 8192;

  ReadResult wait(Turn& turn, long double millis) {
    constexpr Duration kLongestWait = std::chrono::minutes(1);
    const Duration delay(static_cast<int64_t>(std::clamp<long double>(millis, 1, kLongestWait.count())));
    turn.wait_for(delay);
    // No number comes before then, so the watermark need not wait for one.
    clock_ = std::max(clock_, turn.context().now() + delay);
    return ReadResult::waiting;
  }

  void emit(OffsetRange share, Timestamp made, Turn& turn) const {
    Outlet& out = turn.output();
    std::vector<int64_t> numbers(std::min<uint64_t>(out.batch_size(), share.size()));
    std::vector<Timestamp> timestamps(sequence_.stamp_ ? numbers.size() : 0);
    while (share.size() > 0) {
      const OffsetRange part = share.take_front(numbers.size());
      count_from(part.from, numbers.data(), part.size());
      Batch batch = turn.batch_of(numbers.data(), part.size());
      batch.timestamps = made;
      if (sequence_.stamp_) {
        stamp(part.from, {timestamps.data(), batch.size});
        batch.timestamps = MetaColumn<Timestamp>::of(timestamps.data());
      }
      out.send(batch);
    }
  }

  void stamp(int64_t first, std::span<Timestamp> timestamps) const {
    sequence_.stamp_(first, timestamps);
    const auto is_bad = [](Timestamp time) {
      return time < Timestamp::min() || time > Window::global().max_timestamp();
    };
    if (const auto bad = std::find_if(timestamps.begin(), timestamps.end(), is_bad); bad != timestamps.end()) {
      detail::refuse_timestamp(*bad, Timestamp::min());
    }
  }

  const GenerateSequence& sequence_;
  OffsetRange rest_;
  /// The wall time from which the rate counts.
  Timestamp began_;
  /// No number is stamped before this, unless the user stamps them.
  Timestamp clock_;
};

class GenerateSequence::NumberSource final : public Source {
 public:
  explicit NumberSource(GenerateSequence sequence) : sequence_(std::move(sequence)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::make_unique<Numbers>(sequence_, sequence_.range_, wall_time(), Timestamp::min()));
    return splits;
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    OffsetRange rest = sequence_.range_;
    Timestamp began;
    Timestamp clock;
    Coder<int64_t>::decode(in, rest.from);
    Coder<Timestamp>::decode(in, began);
    Coder<Timestamp>::decode(in, clock);
    if (in.remaining() > 0) Coder<int64_t>::decode(in, rest.to);
    return std::make_unique<Numbers>(sequence_, rest, began, clock);
  }

 private:
  GenerateSequence sequence_;
};

GenerateSequence GenerateSequence::from(int64_t first) {
  GenerateSequence sequence;
  sequence.range_.from = first;
  return sequence;
}

GenerateSequence GenerateSequence::to(int64_t end) const {
  GenerateSequence changed = *this;
  changed.range_.to = end;
  return changed;
}

GenerateSequence GenerateSequence::with_rate(int64_t count, Duration period) const {
  GenerateSequence changed = *this;
  changed.rate_ = {count, period};
  return changed;
}

PCollection<int64_t> GenerateSequence::expand(const PBegin& begin) const {
  if (range_.to < range_.from) {
    begin.builder().refuse(fmt::format("it ends at {}, before its start at {}", range_.to, range_.from));
  }
  if (rate_ && (rate_->count <= 0 || rate_->period <= Duration(0))) {
    begin.builder().refuse("with_rate() needs a count and a period above zero");
  }
  return Read<int64_t>({.source = std::make_shared<NumberSource>(*this),
                        .kind = is_finite() ? SourceKind::finite : SourceKind::endless,
                        .payload = fmt::format("[{}, {})", range_.from, range_.to)})
      .expand(begin);
}

namespace {

/// Its element is the first tick, and its positions count the ticks.
struct Ticks {
  Duration interval;
  Timestamp end;

  OffsetRange initial_restriction(Timestamp first) const {
    return {0, first < end ? ((end - first - Duration(1)) / interval) + 1 : 0};
  }

  ProcessContinuation process(Timestamp first, Claims<OffsetRangeTracker>& claims, TimedOutput<Timestamp>& out,
                              WatermarkEstimator& watermark) const {
    // The wall clock may be set while we wait.
    constexpr Duration kLongestWait = std::chrono::minutes(1);
    const OffsetRange range = claims.restriction();
    const Timestamp now = wall_time();
    for (int64_t count = range.from; count < range.to; ++count) {
      const Timestamp tick = first + (count * interval);
      watermark.advance_to(tick);
      if (tick > now) return ProcessContinuation::resume_after(std::min(tick - now, kLongestWait));
      if (!claims.try_claim(count)) break;
      out.at(tick, tick);
    }
    return ProcessContinuation::stop();
  }

  static std::optional<OffsetRange> truncate(Timestamp /*first*/, const OffsetRange& /*rest*/) { return std::nullopt; }
};

}  // namespace

PeriodicImpulse PeriodicImpulse::every(Duration interval) {
  PeriodicImpulse impulse;
  impulse.interval_ = interval;
  return impulse;
}

PeriodicImpulse PeriodicImpulse::starting_at(Timestamp first) const {
  PeriodicImpulse changed = *this;
  changed.first_ = first;
  return changed;
}

PeriodicImpulse PeriodicImpulse::stopping_at(Timestamp end) const {
  PeriodicImpulse changed = *this;
  changed.end_ = std::min(end, Window::global().max_timestamp());
  return changed;
}

PCollection<Timestamp> PeriodicImpulse::expand(const PBegin& begin) const {
  if (interval_ <= Duration(0)) begin.builder().refuse("the interval must be above zero");
  return begin | Impulse() |
         named("FirstTick", Map([first = first_](const Bytes& /*impulse*/) { return first.value_or(wall_time()); })) |
         SplittableParDo(Ticks{interval_, end_});
}

}  // namespace millrace
