#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/runtime/joints.hpp>
#include <millrace/engine/transforms/output.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

#include <algorithm>

namespace millrace::detail {

namespace {

class RowOperator : public Operator {
 public:
  RowOperator(NodeContext& context, std::unique_ptr<RowFunction> function)
      : Operator(context), out_(context.output()), function_(std::move(function)) {}

 protected:
  /// Evaluates every row into `results`, and returns those that were rejected.
  template <class Result>
  const std::vector<uint32_t>& evaluate_all(const Batch& batch, Result* results) {
    rejected_.clear();
    for (size_t row = 0; row < batch.size;) {
      try {
        function_->evaluate(batch, row, batch.size, results + row, out_);
      } catch (...) {
        context().recover(batch, row);
        rejected_.push_back(static_cast<uint32_t>(row++));
      }
    }
    return rejected_;
  }

  /// Sends the rows that `keep` marks.
  void send_marked(const Batch& batch, const bool* keep) {
    kept_.resize(batch.size);
    uint32_t* kept = kept_.data();
    size_t count = 0;
    for (size_t row = 0, size = batch.size; row < size; ++row) {
      kept[count] = static_cast<uint32_t>(row);
      count += static_cast<size_t>(keep[row]);
    }
    out_.send(count == batch.size ? batch : out_.select(batch, {kept, count}));
  }

  bool* marks(size_t count) {
    if (count > marks_size_) marks_ = std::make_unique<bool[]>(marks_size_ = count);
    return marks_.get();
  }

  Outlet& out_;
  std::unique_ptr<RowFunction> function_;

 private:
  std::vector<uint32_t> rejected_;
  LargeVector<uint32_t> kept_;
  std::unique_ptr<bool[]> marks_;
  size_t marks_size_ = 0;
};

class MapOperator final : public RowOperator {
 public:
  using RowOperator::RowOperator;

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size;) {
      const size_t first = row;
      // A batch that is only somewhat larger than ours is not worth cutting in two.
      const size_t left = batch.size - first;
      const size_t count = left < 2 * stride_ ? left : stride_;
      bool rejected = false;
      try {
        function_->evaluate(batch, row, first + count, out_.untyped_room_for(count), out_);
      } catch (...) {
        context().recover(batch, row);
        rejected = true;
      }
      out_.added(row - first);
      const size_t affordable = kResultBytes / (1 + (out_.copied_bytes() / count));
      stride_ = std::clamp<size_t>(affordable, 1, std::min(4 * stride_, out_.batch_size()));
      out_.send_mapped(batch, first);
      if (rejected) ++row;
    }
  }

  /// Rows are mapped a few at a time until their results are known to be small.
  static constexpr size_t kResultBytes = size_t{1} << 20;
  size_t stride_ = 1;
};

class FilterOperator final : public RowOperator {
 public:
  using RowOperator::RowOperator;

 private:
  void process(const Batch& batch) override {
    bool* keep = marks(batch.size);
    for (const uint32_t row : evaluate_all(batch, keep)) keep[row] = false;
    send_marked(batch, keep);
  }
};

class PartitionOperator final : public RowOperator {
 public:
  PartitionOperator(NodeContext& context, std::unique_ptr<RowFunction> function)
      : RowOperator(context, std::move(function)), ends_(context.outputs().size() + 1) {}

 private:
  void process(const Batch& batch) override {
    const std::span<Outlet> outlets = context().outputs();
    parts_.resize(batch.size);
    for (const uint32_t row : evaluate_all(batch, parts_.data())) parts_[row] = static_cast<uint32_t>(outlets.size());
    rows_.resize(ends_.size() * batch.size);
    const auto start_of = [&](size_t part) { return rows_.data() + (part * batch.size); };
    for (size_t part = 0; part < ends_.size(); ++part) ends_[part] = start_of(part);
    for (size_t row = 0, size = batch.size; row < size; ++row) *ends_[parts_[row]]++ = static_cast<uint32_t>(row);
    for (size_t part = 0; part < outlets.size(); ++part) {
      const Selection rows{start_of(part), static_cast<size_t>(ends_[part] - start_of(part))};
      if (rows.size > 0) outlets[part].send(rows.size == batch.size ? batch : outlets[part].select(batch, rows));
    }
  }

  LargeVector<uint32_t> parts_;
  /// A list of rows for each output, and a last one for those that were rejected.
  LargeVector<uint32_t> rows_;
  std::vector<uint32_t*> ends_;
};

class TimestampOperator final : public RowOperator {
 public:
  TimestampOperator(NodeContext& context, std::unique_ptr<RowFunction> function, std::optional<Duration> max_delay)
      : RowOperator(context, std::move(function)), max_delay_(max_delay) {}

 private:
  void process(const Batch& batch) override {
    timestamps_.resize(batch.size);
    Timestamp* times = timestamps_.data();
    const std::vector<uint32_t>& rejected = evaluate_all(batch, times);
    for (const uint32_t row : rejected) times[row] = Timestamp::min();
    Batch stamped = batch;
    stamped.timestamps = MetaColumn<Timestamp>::of(times);
    if (rejected.empty() && all_between(timestamps_, Timestamp::min(), Window::global().max_timestamp())) {
      out_.send(stamped);
    } else {
      send_good_rows(batch, stamped, rejected);
    }
    if (max_delay_) observe(*max_delay_);
  }

  void observe(Duration max_delay) {
    Timestamp earliest = Timestamp::max();
    Timestamp latest = Timestamp::min();
    for (const Timestamp time : timestamps_) {
      earliest = std::min(earliest, time);
      latest = std::max(latest, time);
    }
    context().observe_event_times(timestamps_, earliest, latest, max_delay);
  }

  /// The others' timestamps become min().
  void send_good_rows(const Batch& batch, const Batch& stamped, const std::vector<uint32_t>& rejected) {
    bool* keep = marks(batch.size);
    std::fill_n(keep, batch.size, true);
    for (const uint32_t row : rejected) keep[row] = false;
    for (size_t row = 0; row < batch.size; ++row) {
      try {
        if (!in_range(timestamps_[row])) refuse_timestamp(timestamps_[row], Timestamp::min());
      } catch (const BadRecord&) {
        context().recover(batch, row);
        keep[row] = false;
        timestamps_[row] = Timestamp::min();
      }
    }
    send_marked(stamped, keep);
  }

  static bool in_range(Timestamp time) { return time >= Timestamp::min() && time <= Window::global().max_timestamp(); }

  /// Set if the times make a watermark.
  std::optional<Duration> max_delay_;
  std::vector<Timestamp> timestamps_;
};

}  // namespace

Implementation map_rows(RowFunctionMaker maker) {
  return {.make_operator = [maker = std::move(maker)](
                               NodeContext& context) { return std::make_unique<MapOperator>(context, maker()); },
          .windows = WindowUse::ignores};
}

Implementation filter_rows(RowFunctionMaker maker) {
  return {.make_operator = [maker = std::move(maker)](
                               NodeContext& context) { return std::make_unique<FilterOperator>(context, maker()); },
          .windows = WindowUse::ignores};
}

Implementation partition_rows(RowFunctionMaker maker) {
  return {.make_operator = [maker = std::move(maker)](
                               NodeContext& context) { return std::make_unique<PartitionOperator>(context, maker()); },
          .windows = WindowUse::ignores};
}

Implementation timestamp_rows(RowFunctionMaker maker, std::optional<EventTimeRule> rule) {
  return {.make_operator =
              [maker = std::move(maker), max_delay = rule ? rule->max_delay : std::nullopt](NodeContext& context) {
                return std::make_unique<TimestampOperator>(context, maker(), max_delay);
              },
          .event_time = rule};
}

}  // namespace millrace::detail
