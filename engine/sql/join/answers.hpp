#pragma once

#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/plan/rel.hpp>
#include <millrace/engine/state/key_index.hpp>

namespace millrace::sql {

/// What a table has said about keys: a lookup's cache. It is emptied whole when its oldest answer is too old, or when
/// it has grown too large. Any thread may call cancel(); several may call for_each_row() while none calls the others.
class Answers {
 public:
  explicit Answers(const Lookup& lookup);

  /// Empties it if that is due, after which earlier ids mean nothing.
  void expire();
  /// Appends an id for the key of each record.
  void note(const KeySpec& key, const Cell* records, size_t count, std::vector<uint32_t>& ids);
  /// Whether fetch() has anything to do.
  bool has_questions() const { return last_rows_.size() < index_.size(); }
  /// Asks the table about the keys that are new, and blocks meanwhile.
  void fetch();
  void cancel() { finder_->cancel(); }

  template <class Visit>
  void for_each_row(uint32_t id, Visit visit) const {
    for (uint32_t row = last_rows_[id]; row != kNone; row = earlier_rows_[row]) visit(&cells_[row * columns_.size()]);
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  void add_row(const Cell* record, size_t first_id, size_t end_id);

  Columns columns_;
  std::vector<size_t> key_positions_;
  KeySpec key_;
  LookupFacts facts_;
  std::unique_ptr<Finder> finder_;

  SteadyTime since_;
  KeyIndex index_;
  size_t key_bytes_ = 0;
  /// The rows of a key are a list: by id its last, and by row the one before.
  std::vector<uint32_t> last_rows_;
  std::vector<uint32_t> earlier_rows_;
  std::vector<Cell> cells_;
  StringArena arena_;
  KeyColumn keys_;
};

}  // namespace millrace::sql
