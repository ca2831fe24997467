#include <millrace/engine/sql/order/packed_row.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {
constexpr size_t kFew = 24;
constexpr int kMostBits = 11;
constexpr size_t kWord = sizeof(uint64_t);
}  // namespace

PackedRow PackedRow::read(Decoder& in) {
  const PackedRow row(in.raw(kHeader).data());
  if (row.size() < kHeader + row.key().size()) Decoder::fail("a row is shorter than its key");
  in.raw(row.size() - kHeader);
  return row;
}

PackedRows RowSorter::sort() {
  scratch_.resize(entries_.size());
  if (entries_.size() > 1) unsorted_.push_back({0, entries_.size(), 0});
  while (!unsorted_.empty()) {
    const Range range = unsorted_.back();
    unsorted_.pop_back();
    distribute(range);
  }
  sorted_.resize(entries_.size());
  std::transform(entries_.begin(), entries_.end(), sorted_.begin(), [](const Entry& entry) { return entry.row; });
  entries_.clear();
  return sorted_;
}

void RowSorter::distribute(Range range) {
  const std::span<Entry> entries(entries_.data() + range.first, range.count);
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  for (const Entry& entry : entries) {
    least = std::min(least, entry.word);
    most = std::max(most, entry.word);
  }
  if (least == most) {
    // No key is a prefix of another, so they all end here or none does.
    range.depth += kWord;
    if (entries[0].row.key().size() <= range.depth) return;
    for (Entry& entry : entries) entry.word = key_word(entry.row.key(), range.depth);
    unsorted_.push_back(range);
    return;
  }

  const int bits = std::min(kMostBits, static_cast<int>(std::bit_width(range.count)));
  const int shift = std::max(0, static_cast<int>(std::bit_width(most - least)) - bits);
  ends_.assign(((most - least) >> shift) + 1, 0);
  size_t* const ends = ends_.data();
  for (const Entry& entry : entries) ++ends[(entry.word - least) >> shift];
  size_t total = 0;
  for (size_t& end : ends_) total += std::exchange(end, total);
  Entry* const scratch = scratch_.data();
  for (const Entry& entry : entries) scratch[ends[(entry.word - least) >> shift]++] = entry;
  std::copy_n(scratch, range.count, entries.begin());

  // Neighbouring small buckets are sorted in one go.
  size_t small = 0;
  size_t first = 0;
  for (const size_t end : ends_) {
    if (end - first > kFew) {
      sort_few(entries.subspan(small, first - small), range.depth);
      unsorted_.push_back({range.first + first, end - first, range.depth});
      small = end;
    }
    first = end;
  }
  sort_few(entries.subspan(small), range.depth);
}

void RowSorter::sort_few(std::span<Entry> entries, size_t depth) {
  const auto precedes = [depth](const Entry& a, const Entry& b) {
    if (a.word != b.word) return a.word < b.word;
    const size_t next = depth + kWord;
    return a.row.key().size() > next && compare_keys(a.row.key().substr(next), b.row.key().substr(next)) < 0;
  };
  for (size_t i = 1; i < entries.size(); ++i) {
    const Entry entry = entries[i];
    size_t at = i;
    for (; at > 0 && precedes(entry, entries[at - 1]); --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
}

}  // namespace millrace::sql::ordering
