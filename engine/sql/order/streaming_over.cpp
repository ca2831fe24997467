#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/order/over.hpp>
#include <millrace/engine/sql/order/over_evaluator.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

using Kind = OverCall::Kind;
using Bound = FrameBound::Kind;

/// A frame of up to this many rows is added up afresh.
constexpr int64_t kShortFrame = 16;
constexpr int64_t kMicrosInLongMonth = int64_t{31} * 24 * 3600 * 1000 * 1000;

/// How far back something looks: by rows, by microseconds, or both.
struct Lookback {
  int64_t rows = 0;
  int64_t micros = 0;

  void include(const Lookback& other) {
    rows = std::max(rows, other.rows);
    micros = std::max(micros, other.micros);
  }
};

int64_t time_of(PackedRow row) { return leading_integer(row.key()); }

/// The first of `rows` that the one at `place` looks back to.
size_t start_of(const Lookback& lookback, PackedRows rows, size_t place) {
  const size_t by_rows = place - std::min<size_t>(place, lookback.rows);
  if (lookback.micros == 0) return by_rows;
  const Int128 earliest = Int128{time_of(rows[place])} - lookback.micros;
  return std::partition_point(rows.begin(), rows.first(by_rows).end(),
                              [&](PackedRow row) { return time_of(row) < earliest; }) -
         rows.begin();
}

/// How one call gets what earlier rows contribute.
struct Method {
  enum class Carry : uint8_t {
    /// It is evaluated over as many earlier rows as it needs.
    nothing,
    /// It goes on from the partition's last result.
    result,
    /// It has an accumulator for each partition, which holds all its rows.
    accumulator,
    /// It has a SlidingFrame for each partition. That is not saved, since it fills itself from the rows.
    slider,
  };
  Carry carry = Carry::nothing;
  Lookback lookback;
  std::unique_ptr<Aggregator> aggregator;
  std::vector<SlidingFrame> sliders;
};

Method method_for(const OverCall& call) {
  if (call.kind == Kind::lag || call.kind == Kind::lead) return {.lookback = {.rows = reach_of(call).before}};
  if (!has_frame(call)) return {.carry = Method::Carry::result};
  if (call.frame.from.kind == Bound::unbounded_preceding) {
    if (call.kind == Kind::nth_value) return {.lookback = {.rows = kUnbounded}};
    if (call.kind != Kind::aggregate) return {.carry = Method::Carry::result};
    return {.carry = Method::Carry::accumulator, .aggregator = make_aggregator(call.call, Retraction::never)};
  }
  Method method;
  bool is_long = false;
  if (call.frame.counts_rows) {
    method.lookback.rows = reach_of(call).before;
    is_long = method.lookback.rows >= kShortFrame;
  } else if (call.frame.from.kind == Bound::preceding) {
    method.lookback.micros = memory_span(call);
    is_long = call.frame.from.offset->type.id() == TypeId::interval && method.lookback.micros > 0;
  }
  if (is_long && call.kind == Kind::aggregate && call.frame.to.kind == Bound::current_row) {
    method.carry = Method::Carry::slider;
    method.sliders.emplace_back(call.call, true);
  }
  return method;
}

/// A partition holds the emitted rows that frames still need, then those that wait for the watermark. Its entry ends
/// with varints of how many of its rows have been emitted and how many ever were, the sized results of the last, and
/// its accumulators.
class StreamingOverGroup final : public PartitionGroup {
 public:
  explicit StreamingOverGroup(const OverSpec& spec)
      : PartitionGroup(spec),
        plan_(spec.plan),
        time_(spec.packing.times[0]),
        evaluator_(plan_),
        cells_(plan_.cells()),
        results_(plan_.results()),
        earlier_(cells_.size()),
        last_results_(results_.size()) {
    for (const OverFunction& function : plan_.functions) {
      const Method& method = methods_.emplace_back(method_for(function.call));
      kept_.include(method.lookback);
      if (method.carry == Method::Carry::nothing) evaluated_.include(method.lookback);
      carries_results_ |= method.carry == Method::Carry::result;
      span_ = std::max(span_, memory_span(function.call));
    }
  }

 private:
  struct Progress {
    size_t emitted = 0;
    int64_t ever_emitted = 0;
    std::string last_results;
  };

  void cover(uint32_t id) {
    if (id < progress_.size()) return;
    progress_.resize(id + 1);
    for (Method& method : methods_) {
      if (method.aggregator) method.aggregator->grow(progress_.size());
      while (!method.sliders.empty() && method.sliders.size() <= id)
        method.sliders.push_back(method.sliders[0].fresh());
    }
  }

  void on_edit(const Edit& edit, Outlet& /*out*/) override {
    cover(edit.id);
    set_timer(edit.id, time_.deadline(time_of(rows_of(edit.id)[progress_[edit.id].emitted])));
  }
  size_t settled(uint32_t id) const override { return id < progress_.size() ? progress_[id].emitted : 0; }
  bool owes_output(uint32_t id) const override { return progress_[id].emitted < size_of(id); }

  void on_timer(uint32_t id, Timestamp watermark, Outlet& out) override {
    Progress& progress = progress_[id];
    if (!owes_output(id)) {
      // A drain passes every time, but the next run's frames may reach back to these rows.
      if (watermark < Window::global().max_timestamp()) drop_first(id, size_of(id));
      return;
    }
    const PackedRows rows = rows_of(id);
    const size_t end = std::partition_point(rows.subspan(progress.emitted).begin(), rows.end(),
                                            [&](PackedRow row) { return time_.deadline(time_of(row)) < watermark; }) -
                       rows.begin();
    emit(id, rows.first(end), out);
    if (end < rows.size()) {
      set_timer(id, time_.deadline(time_of(rows[end])));
    } else if (span_ < kUnbounded) {
      set_timer(id, time_.deadline(time_of(rows.back()) + span_));
    }
    // Dropping moves the rest, so it waits until it is worth that.
    const size_t needed = start_of(kept_, rows, end - 1);
    if (4 * needed < rows.size()) return;
    drop_first(id, needed);
    progress.emitted -= needed;
  }

  /// Those of `rows` that it has not emitted yet.
  void emit(uint32_t id, PackedRows rows, Outlet& out) {
    Progress& progress = progress_[id];
    const size_t loaded = start_of(evaluated_, rows, progress.emitted);
    const size_t first = progress.emitted - loaded;
    const size_t end = rows.size() - loaded;
    evaluator_.load(rows.subspan(loaded), false);
    if (!progress.last_results.empty()) {
      Decoder in(progress.last_results);
      results_.decode(in, last_results_.data(), evaluator_.arena(), Text::copied);
    }
    for (size_t function = 0; function < methods_.size(); ++function) {
      const Method::Carry carry = methods_[function].carry;
      carry >= Method::Carry::accumulator ? slide(function, id, rows, loaded) : evaluator_.evaluate(function);
      if (carry == Method::Carry::result && progress.ever_emitted > 0) carry_on(function, progress, first, end);
    }
    evaluator_.emit(first, out);
    if (carries_results_) {
      bytes_.clear();
      results_.encode(evaluator_.results(end - 1), bytes_);
      progress.last_results = bytes_.view();
    }
    progress.ever_emitted += static_cast<int64_t>(end - first);
    progress.emitted = rows.size();
  }

  /// Corrects results that were computed as if the partition began with the loaded rows.
  void carry_on(size_t function, const Progress& progress, size_t first, size_t end) {
    const OverCall& call = plan_.functions[function].call;
    const Cell last = last_results_[function];
    const int64_t missed = (call.kind == Kind::dense_rank ? last.integer() : progress.ever_emitted) + 1;
    const int64_t start = has_frame(call) ? 0 : evaluator_.results(first)[function].integer();
    for (size_t row = first; row < end; ++row) {
      Cell& result = evaluator_.results(row)[function];
      if (!has_frame(call)) {
        result = Cell::of_integer(result.integer() - start + missed);
      } else if (call.kind == Kind::first_value ? !call.ignores_nulls || !last.is_null()
                                                : call.ignores_nulls && result.is_null()) {
        result = last;
      }
    }
  }

  void slide(size_t function, uint32_t id, PackedRows rows, size_t loaded) {
    using Feeding = SlidingFrame::Feeding;
    Method& method = methods_[function];
    const bool counts_rows = plan_.functions[function].call.frame.counts_rows;
    size_t place = progress_[id].emitted;
    // A slider counts the rows that have been dropped too.
    const size_t dropped = progress_[id].ever_emitted - place;
    const auto feed = [&](Aggregator& aggregator, size_t first, size_t end, uint32_t into, Feeding feeding) {
      for (size_t row = first - dropped; row < end - dropped; ++row) {
        if (row < loaded) rows[row].unpack(cells_, earlier_.data(), evaluator_.arena());
        const size_t target = into + (feeding == Feeding::spread ? end - dropped - 1 - row : 0);
        evaluator_.feed(function, aggregator, row < loaded ? earlier_.data() : evaluator_.record(row - loaded), target,
                        feeding == Feeding::take_back);
      }
    };
    size_t start = start_of(method.lookback, rows, place);
    const auto has_left = [&] {
      return counts_rows ? std::cmp_greater(place - start, method.lookback.rows)
                         : time_of(rows[place]) - Int128{time_of(rows[start])} > method.lookback.micros;
    };
    while (place < rows.size()) {
      const size_t end = counts_rows ? place + 1 : loaded + evaluator_.end_of_peers(place - loaded);
      Cell result{};
      if (method.aggregator) {
        feed(*method.aggregator, dropped + place, dropped + end, id, Feeding::add);
        method.aggregator->results({&id, 1}, &result, 1, evaluator_.arena());
      } else {
        while (has_left()) ++start;
        result = method.sliders[id].result(dropped + start, dropped + end, feed, evaluator_.arena());
      }
      for (; place < end; ++place) evaluator_.results(place - loaded)[function] = result;
    }
  }

  void on_erase(uint32_t id) override {
    progress_[id] = {};
    for (Method& method : methods_) {
      if (method.aggregator) method.aggregator->reset({&id, 1});
      if (!method.sliders.empty()) method.sliders[id] = method.sliders[id].fresh();
    }
  }

  void save_more(uint32_t id, Encoder& out) const override {
    out.varint(progress_[id].emitted);
    out.varint(progress_[id].ever_emitted);
    out.sized(progress_[id].last_results);
    for (const Method& method : methods_) {
      if (method.aggregator) method.aggregator->encode(id, out);
    }
  }

  void load_more(uint32_t id, Decoder& in) override {
    cover(id);
    progress_[id] = {in.varint(), static_cast<int64_t>(in.varint()), std::string(in.sized())};
    for (const Method& method : methods_) {
      if (method.aggregator) method.aggregator->decode(id, in);
    }
  }

  const OverPlan& plan_;
  TimePart time_;
  OverEvaluator evaluator_;
  RecordCodec cells_;
  RecordCodec results_;
  std::vector<Method> methods_;
  Lookback kept_;
  Lookback evaluated_;
  bool carries_results_ = false;
  int64_t span_ = 0;
  std::vector<Progress> progress_;

  std::vector<Cell> earlier_;
  std::vector<Cell> last_results_;
  Encoder bytes_;
};

}  // namespace

bool looks_only_back(const OverCall& call) {
  if (!has_frame(call)) return reach_of(call).after == 0;
  const bool is_running = call.frame.from.kind == Bound::unbounded_preceding;
  return call.frame.to.kind == Bound::current_row || (call.frame.to.kind == Bound::preceding && !is_running);
}

int64_t memory_span(const OverCall& call) {
  if (!has_frame(call) || call.frame.from.kind == Bound::unbounded_preceding) return kUnbounded;
  if (call.frame.from.kind != Bound::preceding) return 0;
  if (call.frame.counts_rows) return kUnbounded;
  const ExprPtr& offset = call.frame.from.offset;
  const Int128 unit = offset->type.id() == TypeId::month_interval ? kMicrosInLongMonth : 1;
  return static_cast<int64_t>(std::min<Int128>(unit * evaluate_constant(offset).cell().integer(), kUnbounded));
}

std::unique_ptr<KeyGroup> make_streaming_over_group(const OverSpec& spec) {
  return std::make_unique<StreamingOverGroup>(spec);
}

}  // namespace millrace::sql::ordering
