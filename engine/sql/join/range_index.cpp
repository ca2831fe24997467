#include <millrace/engine/sql/join/range_index.hpp>

#include <boost/sort/pdqsort/pdqsort.hpp>

#include <algorithm>
#include <cmath>

namespace millrace::sql {

namespace {

/// Fewer rows are as quickly tested.
constexpr size_t kFewestRows = 8;
constexpr size_t kRowsAtOnce = 256;

int64_t rank_of(Storage storage, Cell cell) {
  if (storage == Storage::integer) return cell.integer();
  if (storage == Storage::wide) return static_cast<int64_t>(std::clamp<Int128>(cell.wide(), INT64_MIN, INT64_MAX));
  if (storage == Storage::real) {
    if (std::isnan(cell.real())) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(cell.real()));
    return cell.real() < 0 ? -magnitude : magnitude;
  }
  uint64_t start = 0;
  for (size_t i = 0; i < sizeof start; ++i) {
    start = (start << 8) | (i < cell.text().size() ? static_cast<uint8_t>(cell.text()[i]) : 0);
  }
  return static_cast<int64_t>(start ^ (uint64_t{1} << 63));
}

std::array<ExprPtr, 2> ends_of(const JoinSpec& spec, Side side) {
  return {spec.inequalities[side][side], spec.inequalities[other(side)][side]};
}

Exprs without_nulls(const std::array<ExprPtr, 2>& ends) {
  Exprs exprs(ends.begin(), ends.end());
  std::erase(exprs, nullptr);
  return exprs;
}

}  // namespace

Extents::Extents(const JoinSpec& spec, Side side, size_t width)
    : ends_(ends_of(spec, side)), evaluator_(without_nulls(ends_), spec.sides[side].columns, width) {}

std::span<const std::optional<Extent>> Extents::of(const Cell* records, size_t count) {
  extents_.assign(count, Extent());
  try {
    evaluator_.begin(records, count);
    for (size_t end = 0, expression = 0; end < ends_.size(); ++end) {
      if (!ends_[end]) continue;
      const Storage storage = ends_[end]->type.storage();
      const Vector values = evaluator_.evaluate(expression++, Selection::all(count));
      for (size_t row = 0; row < count; ++row) {
        std::optional<Extent>& extent = extents_[row];
        if (values[row].is_null()) extent.reset();
        if (extent) (end == 0 ? extent->low : extent->high) = rank_of(storage, values[row]);
      }
    }
  } catch (const BadRecord&) {
    // Testing the pairs tells whether that matters.
    extents_.assign(count, Extent());
  }
  return extents_;
}

RangeIndex::RangeIndex(const RowStore& store, const JoinSpec& spec, Side side) {
  const size_t width = spec.sides[side].columns.size();
  Extents extents(spec, side, width);
  std::vector<Cell> cells(kRowsAtOnce * width);
  StringArena items;
  const auto add = [&](std::span<StoredRow* const> rows) {
    items.clear();
    for (size_t i = 0; i < rows.size(); ++i) {
      Decoder in(RowBody(rows[i]->body()).cells);
      spec.sides[side].codec.decode(in, &cells[i * width], items, Text::borrowed);
    }
    size_t i = 0;
    for (const std::optional<Extent>& extent : extents.of(cells.data(), rows.size())) {
      if (extent) entries_.push_back({*extent, extent->high, rows[i]});
      ++i;
    }
  };

  std::vector<StoredRow*> rows;
  store.for_each_newest([&](StoredRow& newest) {
    rows.clear();
    for (StoredRow* row = &newest; row != nullptr; row = store.older(*row)) rows.push_back(row);
    if (rows.size() < kFewestRows) return;
    const size_t first = entries_.size();
    for (size_t at = 0; at < rows.size(); at += kRowsAtOnce) {
      add(std::span(rows).subspan(at, std::min(kRowsAtOnce, rows.size() - at)));
    }
    const std::span<Entry> own = std::span(entries_).subspan(first);
    boost::sort::pdqsort(own.begin(), own.end(), [](const Entry& a, const Entry& b) {
      return std::pair(a.extent.low, a.extent.high) < std::pair(b.extent.low, b.extent.high);
    });
    for (size_t i = 1; i < own.size(); ++i) own[i].highest = std::max(own[i].highest, own[i - 1].highest);
    keys_.emplace(&newest, std::pair(first, own.size()));
  });
}

std::optional<RangeIndex::Found> RangeIndex::find(const StoredRow* newest, const std::optional<Extent>& probe) const {
  const auto key = keys_.find(newest);
  if (key == keys_.end()) return std::nullopt;
  if (!probe) return Found();
  const std::span<const Entry> own = std::span(entries_).subspan(key->second.first, key->second.second);
  const auto first =
      std::partition_point(own.begin(), own.end(), [&](const Entry& entry) { return entry.highest < probe->low; });
  const auto last =
      std::partition_point(first, own.end(), [&](const Entry& entry) { return entry.extent.low <= probe->high; });
  return Found{{first, last}, probe->low};
}

}  // namespace millrace::sql
