#include <millrace/engine/sql/order/sorted_run.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {
/// A slice is sorted in the processor's cache.
constexpr size_t kSliceRows = 16384;
/// Of each run, so that a search of it pays.
constexpr size_t kFewestRows = 64;
constexpr size_t kPrefetchDistance = 8;
}  // namespace

PackedRows Slice::sort(RowSorter& sorter) const {
  sorter.reserve(rows);
  for (const Piece& piece : pieces) {
    for (size_t row = piece.first; row < piece.end; ++row) sorter.add(piece[row]);
  }
  return sorter.sort();
}

void SortedRun::append(PackedRows rows, size_t page_size) {
  size_ += rows.size();
  while (!rows.empty()) {
    size_t count = 0;
    size_t size = 0;
    for (; count < rows.size() && size < page_size; ++count) {
      if (count + kPrefetchDistance < rows.size()) __builtin_prefetch(rows[count + kPrefetchDistance].data() + 56);
      size += sizeof(uint32_t) + rows[count].size();
    }
    Encoder page;
    char* const bytes = page.extend(size);
    auto offset = static_cast<uint32_t>(count * sizeof(uint32_t));
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(bytes + (i * sizeof offset), &offset, sizeof offset);
      std::memcpy(bytes + offset, rows[i].data(), rows[i].size());
      offset += rows[i].size();
    }
    pages_.push_back({std::make_shared<const Segment>(std::move(page)), {.end = count}});
    ++unwritten_;
    rows = rows.subspan(count);
  }
}

void SortedRun::write_out(SegmentStore& store) {
  for (unwritten_ = std::min(unwritten_, pages_.size()); unwritten_ > 0; --unwritten_) {
    store.write_out(*pages_[pages_.size() - unwritten_].segment);
  }
}

Piece& SortedRun::load(Page& page) {
  if (!page.rest.page) page.rest.page = page.segment->read();
  return page.rest;
}

PackedRow SortedRun::operator[](size_t row) {
  auto page = pages_.begin();
  for (; row >= page->rest.end - page->rest.first; ++page) row -= page->rest.end - page->rest.first;
  return load(*page)[page->rest.first + row];
}

size_t SortedRun::near_rows() const {
  return pages_.size() <= 2 ? size_ : pages_[0].rest.end - pages_[0].rest.first + pages_[1].rest.end;
}

void SortedRun::take(size_t most, FunctionRef<bool(std::string_view)> wanted, Slice& slice) {
  while (most > 0 && !pages_.empty()) {
    Piece& rest = load(pages_.front());
    if (!wanted(rest[rest.first].key())) return;
    size_t end = rest.first + 1;
    for (size_t beyond = rest.first + std::min(most, rest.end - rest.first); end < beyond;) {
      const size_t middle = (end + beyond) / 2;
      wanted(rest[middle].key()) ? end = middle + 1 : beyond = middle;
    }
    const size_t count = end - rest.first;
    slice.pieces.push_back({rest.page, rest.first, end});
    slice.rows += count;
    size_ -= count;
    most -= count;
    rest.first = end;
    if (end < rest.end) return;
    pages_.pop_front();
  }
}

void SortedRun::save(SavedState& state) const {
  state.bytes.varint(level);
  state.bytes.varint(pages_.empty() ? 0 : pages_.front().rest.first);
  state.bytes.varint(pages_.size());
  for (const Page& page : pages_) {
    state.bytes.varint(page.rest.end);
    state.segments.push_back(page.segment);
  }
}

SortedRun SortedRun::restore(Decoder& in, std::span<const SegmentPtr>& segments) {
  SortedRun run;
  run.level = in.varint();
  size_t taken = in.varint();
  const size_t pages = in.varint();
  if (pages > segments.size()) Decoder::fail("a sorted run has more pages than were saved");
  for (const SegmentPtr& segment : segments.first(pages)) {
    const Piece rest{.first = std::exchange(taken, 0), .end = in.varint()};
    run.pages_.push_back({segment, rest});
    run.size_ += rest.end - rest.first;
  }
  segments = segments.subspan(pages);
  return run;
}

Slice cut_slice(std::span<SortedRun> runs, const CutRule& rule) {
  // The slice ends with the least of the rows that lie a share into their runs.
  const size_t share = std::max(kFewestRows, kSliceRows / std::max<size_t>(1, runs.size()));
  std::optional<std::string_view> last;
  size_t last_run = 0;
  size_t last_count = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const size_t count = std::min(share, runs[i].near_rows());
    if (count == runs[i].size()) continue;
    const std::string_view key = runs[i][count - 1].key();
    if (last && compare_keys(key, *last) >= 0) continue;
    last = key;
    last_run = i;
    last_count = count;
  }
  if (last && rule.below && *last >= *rule.below) last.reset();

  Slice slice;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto wanted = [&](std::string_view key) {
      if (!last) return !rule.below || key < *rule.below;
      if (rule.keeps_partitions) return partition_of(key) <= partition_of(*last);
      return compare_keys(key, *last) < (i <= last_run ? 1 : 0);
    };
    runs[i].take(last && !rule.keeps_partitions && i == last_run ? last_count : SIZE_MAX, wanted, slice);
  }
  return slice;
}

}  // namespace millrace::sql::ordering
