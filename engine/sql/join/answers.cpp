#include <millrace/engine/sql/join/answers.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

constexpr size_t kKeysPerQuestion = 2048;
constexpr size_t kKeyBytesPerQuestion = size_t{64} << 10;
/// What a key takes in the index, besides any long text.
constexpr size_t kBytesPerKey = 40;

std::unique_ptr<Finder> finder_for(const Lookup& lookup) {
  std::vector<size_t> keys = positions_of(lookup.scan.columns, lookup.keys);
  for (size_t& key : keys) key = lookup.scan.wanted[key].position;
  return lookup.scan.table->make_finder(keys, lookup.scan.wanted);
}

}  // namespace

Answers::Answers(const Lookup& lookup)
    : columns_(lookup.scan.columns.begin(), lookup.scan.columns.end()),
      key_positions_(positions_of(lookup.scan.columns, lookup.keys)),
      key_(columns_, key_positions_, columns_.size()),
      facts_(*lookup.scan.table->lookups()),
      finder_(finder_for(lookup)) {}

void Answers::expire() {
  const SteadyTime now = std::chrono::steady_clock::now();
  const size_t bytes = key_bytes_ + (cells_.size() * sizeof(Cell)) + arena_.stored();
  const bool is_fresh = std::chrono::floor<Duration>(now - since_) < facts_.cache_lifetime;
  if (!index_.empty() && is_fresh && bytes <= facts_.cache_bytes) return;
  since_ = now;
  index_ = KeyIndex();
  key_bytes_ = 0;
  last_rows_.clear();
  earlier_rows_.clear();
  cells_.clear();
  arena_.clear();
}

void Answers::note(const KeySpec& key, const Cell* records, size_t count, std::vector<uint32_t>& ids) {
  keys_.clear();
  key.add_keys(records, count, keys_);
  ids.resize(ids.size() + count);
  index_.insert(keys_.span(), Selection::all(count), &ids[ids.size() - count]);
}

void Answers::fetch() {
  std::vector<Cell> asked;
  StringArena texts;
  while (has_questions()) {
    const size_t first = last_rows_.size();
    size_t end = first;
    asked.clear();
    texts.clear();
    for (size_t bytes = 0; end < std::min(first + kKeysPerQuestion, index_.size()) && bytes < kKeyBytesPerQuestion;) {
      const Key& key = index_.key(static_cast<uint32_t>(end++));
      bytes += key.bytes().size();
      key_bytes_ += kBytesPerKey + (key.is_long() ? key.bytes().size() : 0);
      const size_t at = asked.size();
      asked.resize(at + key_.size());
      key_.unpack(key, &asked[at], texts);
      if (std::ranges::any_of(std::span(asked).subspan(at), &Cell::is_null)) asked.resize(at);
    }
    last_rows_.resize(end, kNone);
    if (!asked.empty()) finder_->find(asked, [&](const Cell* record) { add_row(record, first, end); });
  }
}

// A table may give more than it was asked for, such as a text in another case, whose key has its own answer.
void Answers::add_row(const Cell* record, size_t first_id, size_t end_id) {
  if (std::ranges::any_of(key_positions_, [&](size_t at) { return record[at].is_null(); })) return;
  keys_.clear();
  key_.add_keys(record, 1, keys_);
  const KeySpan key = keys_.span();
  const std::optional<uint32_t> id = index_.find(key.keys[0], key.hashes[0]);
  if (!id || *id < first_id || *id >= end_id) return;
  earlier_rows_.push_back(std::exchange(last_rows_[*id], static_cast<uint32_t>(earlier_rows_.size())));
  for (size_t at = 0; at < columns_.size(); ++at) cells_.push_back(copy(columns_[at].type, record[at], arena_));
}

}  // namespace millrace::sql
