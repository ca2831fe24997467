#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/order/over_evaluator.hpp>

#include <algorithm>
#include <numeric>

namespace millrace::sql::ordering {

namespace {

using Kind = OverCall::Kind;
using Feeding = SlidingFrame::Feeding;

Vector weights(bool takes_back) {
  static constexpr Cell kBack = Cell::of_integer(-1);
  return takes_back ? Vector{&kBack, 0} : Vector{};
}

int64_t positive(const Cell& count, const char* function) {
  if (count.integer() < 1)
    throw BadRecord(std::string(function) + " needs a positive number, and got " + std::to_string(count.integer()));
  return count.integer();
}

/// The first size % tiles tiles have one row more.
Cell tile_of(int64_t place, int64_t size, const Cell& count) {
  if (count.is_null()) return count;
  const int64_t tiles = positive(count, "NTILE");
  const int64_t small = size / tiles;
  const int64_t in_large = (size % tiles) * (small + 1);
  return Cell::of_integer(1 + (place < in_large ? place / (small + 1) : (size % tiles) + ((place - in_large) / small)));
}

}  // namespace

OverEvaluator::OverEvaluator(const OverPlan& plan)
    : plan_(plan),
      cells_(plan.cells()),
      result_columns_(plan.results()),
      codec_(cells_),
      width_(cells_.size() + plan.functions.size()),
      sliders_(plan.functions.size()) {
  for (size_t i = 0; i < plan.functions.size(); ++i) {
    const OverFunction& function = plan.functions[i];
    if (function.call.kind == Kind::aggregate)
      sliders_[i].emplace(function.call.call, function.from.rows > -kUnbounded);
  }
}

void OverEvaluator::load(PackedRows rows, bool has_partitions) {
  if (rows.size() >= UINT32_MAX) throw Error("a partition has more than 4,294,967,294 rows");
  size_ = rows.size();
  records_.resize(size_ * width_);
  peers_.resize(size_);
  arena_.clear();
  partitions_.clear();
  for (uint32_t first = 0, end = 0; first < size_; first = end) {
    const std::string_view key = rows[first].key();
    do {
      rows[end].unpack(codec_, record(end), arena_);
    } while (++end < size_ && compare_keys(rows[end].key(), key) == 0);
    std::fill(peers_.begin() + first, peers_.begin() + end, Span{first, end});
    if (first == 0 || (has_partitions && !rows[first - 1].key().starts_with(partition_of(key))))
      partitions_.push_back({first, end});
    partitions_.back().end = end;
  }
}

void OverEvaluator::evaluate_all() {
  for (size_t i = 0; i < plan_.functions.size(); ++i) evaluate(i);
}

void OverEvaluator::evaluate(size_t function) {
  const OverFunction& own = plan_.functions[function];
  const Kind kind = own.call.kind;
  args_.clear();
  for (const Argument& arg : own.args) args_.push_back(arg.in(records_.data(), width_));
  if (kind >= Kind::row_number && kind <= Kind::ntile) {
    for (const Span partition : partitions_) rank(function, partition);
    return;
  }
  keep_rows(own);
  if (!has_frame(own.call)) {
    for (const Span partition : partitions_) shift(function, partition);
    return;
  }
  frames_.resize(size_);
  for (const Span partition : partitions_) find_frames(own, partition);
  kind == Kind::aggregate ? aggregate(function) : pick(function);
}

void OverEvaluator::rank(size_t function, Span partition) {
  const Kind kind = plan_.functions[function].call.kind;
  const int64_t size = partition.end - partition.first;
  int64_t groups = 0;
  for (uint32_t row = partition.first; row < partition.end; ++row) {
    const int64_t place = row - partition.first;
    const int64_t before = peers_[row].first - partition.first;
    groups += place == before ? 1 : 0;
    Cell& result = results(row)[function];
    switch (kind) {
      case Kind::row_number:
        result = Cell::of_integer(place + 1);
        break;
      case Kind::rank:
        result = Cell::of_integer(before + 1);
        break;
      case Kind::dense_rank:
        result = Cell::of_integer(groups);
        break;
      case Kind::percent_rank:
        result = Cell::of_real(size == 1 ? 0 : static_cast<double>(before) / static_cast<double>(size - 1));
        break;
      case Kind::cume_dist:
        result = Cell::of_real((peers_[row].end - partition.first) / static_cast<double>(size));
        break;
      default:
        result = tile_of(place, size, args_[0][row]);
    }
  }
}

void OverEvaluator::keep_rows(const OverFunction& function) {
  kept_.resize(size_);
  kept_before_.resize(size_ + 1);
  const bool ignores_nulls = function.call.ignores_nulls && function.call.kind != Kind::aggregate;
  uint32_t count = 0;
  for (uint32_t row = 0; row < size_; ++row) {
    kept_before_[row] = count;
    kept_[count] = row;
    count += (function.filter ? record(row)[*function.filter].is_true() : !ignores_nulls || !args_[0][row].is_null())
                 ? 1
                 : 0;
  }
  kept_before_[size_] = count;
}

void OverEvaluator::shift(size_t function, Span partition) {
  const int64_t direction = plan_.functions[function].call.kind == Kind::lag ? -1 : 1;
  for (uint32_t row = partition.first; row < partition.end; ++row) {
    const Cell& offset = args_[1][row];
    const int64_t ahead = direction * std::clamp(offset.integer(), -kUnbounded, kUnbounded);
    const int64_t place = ahead < 0 ? kept_before_[row] + ahead : kept_before_[row + 1] + ahead - 1;
    Cell& result = results(row)[function];
    if (ahead == 0) {
      result = offset.is_null() ? offset : args_[0][row];
    } else {
      const bool exists = place >= kept_before_[partition.first] && place < kept_before_[partition.end];
      result = exists ? args_[0][kept_[place]] : args_[2][row];
    }
  }
}

void OverEvaluator::find_frames(const OverFunction& function, Span partition) {
  find_edge(function, false, partition);
  find_edge(function, true, partition);
  for (uint32_t row = partition.first; row < partition.end; ++row) {
    Span& frame = frames_[row];
    frame = {kept_before_[frame.first], kept_before_[std::max(frame.first, frame.end)]};
  }
}

void OverEvaluator::find_edge(const OverFunction& function, bool is_end, Span partition) {
  const FrameEdge& edge = is_end ? function.to : function.from;
  uint32_t Span::* const side = is_end ? &Span::end : &Span::first;
  if (function.call.frame.counts_rows || std::abs(edge.rows) == kUnbounded) {
    const int64_t ahead = edge.rows + (is_end ? 1 : 0);
    for (uint32_t row = partition.first; row < partition.end; ++row)
      frames_[row].*side = std::clamp<int64_t>(row + ahead, partition.first, partition.end);
    return;
  }
  for (uint32_t row = partition.first; row < partition.end; ++row) frames_[row].*side = peers_[row].*side;
  if (!edge.values) return;

  // NULL keys lie at one end, and have only each other in range.
  const Vector keys{records_.data() + edge.values->key, width_};
  const Type& type = cells_[edge.values->moved].type;
  if (keys[partition.first].is_null()) partition.first = peers_[partition.first].end;
  if (partition.first < partition.end && keys[partition.end - 1].is_null())
    partition.end = peers_[partition.end - 1].first;
  const int direction = plan_.is_descending ? -1 : 1;
  uint32_t at = partition.first;
  for (uint32_t row = partition.first; row < partition.end; ++row) {
    const Cell& moved = record(row)[edge.values->moved];
    if (type.id() == TypeId::time && direction * compare(type, moved, keys[row]) * edge.rows < 0) {
      // It has gone round midnight.
      frames_[row].*side = edge.rows < 0 ? partition.first : partition.end;
      continue;
    }
    const auto is_before = [&](uint32_t other) {
      return direction * compare(type, keys[other], moved) < (is_end ? 1 : 0);
    };
    while (at < partition.end && is_before(at)) ++at;
    // Months differ in length, so an edge may step back.
    while (at > partition.first && !is_before(at - 1)) --at;
    frames_[row].*side = at;
  }
}

void OverEvaluator::pick(size_t function) {
  const Kind kind = plan_.functions[function].call.kind;
  for (size_t row = 0; row < size_; ++row) {
    const int64_t size = frames_[row].end - frames_[row].first;
    int64_t nth = kind == Kind::first_value ? 1 : size;
    if (kind == Kind::nth_value) nth = args_[1][row].is_null() ? 0 : positive(args_[1][row], "NTH_VALUE");
    results(row)[function] = nth >= 1 && nth <= size ? args_[0][kept_[frames_[row].first + nth - 1]] : Cell::null();
  }
}

void OverEvaluator::aggregate(size_t function) {
  const auto feed_kept = [&](Aggregator& aggregator, size_t first, size_t end, uint32_t id, Feeding feeding) {
    ids_.assign(end - first, id);
    if (feeding == Feeding::spread) std::iota(ids_.rbegin(), ids_.rend(), id);
    aggregator.add({args_, {kept_.data() + first, end - first}, ids_.data(), weights(feeding == Feeding::take_back)});
  };
  SlidingFrame& slider = *sliders_[function];
  slider.restart();
  for (size_t row = 0; row < size_; ++row) {
    const Span frame = frames_[row];
    const bool repeats = row > 0 && frame.first == frames_[row - 1].first && frame.end == frames_[row - 1].end;
    results(row)[function] =
        repeats ? results(row - 1)[function] : slider.result(frame.first, frame.end, feed_kept, arena_);
  }
}

void OverEvaluator::feed(size_t function, Aggregator& aggregator, const Cell* record, uint32_t id, bool takes_back) {
  const OverFunction& own = plan_.functions[function];
  if (own.filter && !record[*own.filter].is_true()) return;
  args_.clear();
  for (const Argument& arg : own.args) args_.push_back(arg.in(record, 0));
  aggregator.add({args_, Selection::all(1), &id, weights(takes_back)});
}

void OverEvaluator::emit(size_t first, Outlet& out) {
  for (size_t row = first; row < size_; ++row) {
    Cell* const to = add_record(out);
    // What lies in the evaluator's arena does not outlast the next load().
    for (size_t at = 0; at < plan_.input_columns; ++at) {
      const Type& type = cells_[at].type;
      to[at] = type.storage() == Storage::items ? copy(type, record(row)[at], out.arena()) : record(row)[at];
    }
    for (size_t at = 0; at < result_columns_.size(); ++at) {
      const Type& type = result_columns_[at].type;
      to[plan_.input_columns + at] = type.is_indirect() ? copy(type, results(row)[at], out.arena()) : results(row)[at];
    }
  }
}

}  // namespace millrace::sql::ordering
