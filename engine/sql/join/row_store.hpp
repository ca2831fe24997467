#pragma once

#include <millrace/engine/sql/join/tagged_row.hpp>
#include <millrace/engine/state/entries.hpp>

#include <deque>
#include <queue>

namespace millrace::sql {

/// A row in a RowStore. Its body follows it in memory, and padding follows that.
struct StoredRow {
  /// The place of the row before it that has its key.
  uint64_t next;
  Timestamp deadline;
  uint32_t size;
  uint32_t page;
  /// Rows of the other side that it matches. If those never go, at most 1.
  uint32_t matches;
  /// 0 once it has been removed.
  uint32_t copies;

  std::string_view body() const { return {reinterpret_cast<const char*>(this + 1), size}; }
};

/// One side's rows, by key: a log, in which each row leads to the one before it that has its key. Rows mostly go in the
/// order in which they came, and then cost nothing to free. They are indexed only when something looks for them.
///
/// Rows stay where they are until tidy(), removed ones too. One thread at a time uses it, except that any number may
/// look up rows in a store that is linked and from which none has been removed.
class RowStore {
 public:
  /// With `finds_bodies`, find() works.
  explicit RowStore(bool finds_bodies = false);
  RowStore(RowStore&&) noexcept;
  RowStore& operator=(RowStore&&) noexcept;
  ~RowStore();

  bool empty() const { return live_bytes_ == 0; }
  /// Removed ones count until their memory is freed.
  size_t rows() const { return held_rows_; }
  /// Of its rows, without their index.
  size_t bytes() const { return held_bytes_; }

  /// One copy, without matches.
  StoredRow& append(std::string_view body, Timestamp deadline);
  StoredRow* find(std::string_view body) const;
  /// Call after changing a row's counts.
  void touch(const StoredRow& row) { touch_page(row.page); }
  /// With all its copies.
  void remove(StoredRow& row);
  /// Frees the memory of removed rows, once that pays.
  void tidy();

  /// Indexes the rows that have been appended, for the functions that follow.
  void link();
  /// The same where no more will come. It takes the room for a key for each row at once.
  void link_whole();
  /// From now on rows are indexed under what add_timed_key() makes of their key and deadline.
  void index_by_time(Duration period);
  bool is_indexed_by_time() const { return period_.has_value(); }
  /// The same for deadlines in one period, and another for those in the next.
  void add_timed_key(std::string_view key, Timestamp deadline, KeyColumn& keys) const;
  /// The newest row of a key, or null. It may have been removed.
  StoredRow* newest(const Key& key, uint32_t hash) const {
    const std::optional<uint32_t> id = index_.find(key, hash);
    return id ? at(newest_[*id]) : nullptr;
  }
  void for_each_newest(FunctionRef<void(StoredRow&)> visit) const;
  /// newest() of many keys, which hide each other's cache misses. share_of() says which store has a key.
  static void look_up(std::span<const RowStore> stores, KeySpan keys, Selection rows, StoredRow** found);
  static size_t share_of(uint32_t hash, size_t stores) { return (uint64_t{hash} * stores) >> 32; }
  /// The next older row of its key that has not been removed, or null.
  StoredRow* older(StoredRow& row) const {
    StoredRow* next = at(row.next);
    for (; next != nullptr && next->copies == 0; next = at(row.next)) row.next = next->next;
    return next;
  }

  /// No later than that of any row, and max() if there is none.
  Timestamp next_deadline() const;
  /// Removes a few of the rows whose deadline is before `watermark`, and appends them to `removed` unless that is null.
  void expire_some(Timestamp watermark, std::vector<const StoredRow*>* removed);

  /// In the current scope, an entry for each page of a few KiB. Its key is a number of 8 bytes. Its value is, for each
  /// row, varints of the milliseconds from its deadline to kEndOfInput, its matches and its copies, then its sized
  /// body.
  void save(EntryWriter& out);
  bool has_changed() const { return is_saved_ ? !changed_.empty() || !erased_.empty() : !empty(); }
  /// Takes the rows of one such entry that `in` wants.
  void load(const Key& key, Decoder& value, const EntryReader& in);

 private:
  class Bodies;
  /// Consecutive rows of one slab: the unit of saving and of expiry.
  struct Page {
    uint64_t name = 0;
    uint64_t place = 0;
    uint32_t bytes = 0;
    uint32_t live_bytes = 0;
    uint32_t rows = 0;
    bool has_changed = false;
    bool is_saved = false;
    /// Bounds of its live rows' deadlines.
    Timestamp earliest = Timestamp::max();
    Timestamp latest = Timestamp::min();
  };
  using Due = std::pair<Timestamp, uint32_t>;

  /// A place is a slab's number in the high half, and an offset. Places only grow, so a link may outlive its row.
  StoredRow* at(uint64_t place) const {
    if (place < first_place_) return nullptr;
    return reinterpret_cast<StoredRow*>(starts_[(place >> 32) - first_slab_] + static_cast<uint32_t>(place));
  }
  Page& page(uint32_t number) { return pages_[number - first_page_]; }
  uint32_t end_page() const { return first_page_ + static_cast<uint32_t>(pages_.size()); }
  template <class Visit>
  void for_each_live(const Page& page, const Visit& visit) const;
  void open_page(size_t row_bytes);
  void close_page();
  void touch_page(uint32_t number);
  void expire_page(uint32_t number, Timestamp watermark, std::vector<const StoredRow*>* removed);
  void drop_first_page();
  void compact();
  void clear_index();

  std::deque<LargeVector<char>> slabs_;
  LargeVector<char> spare_slab_;
  std::vector<char*> starts_;
  uint64_t first_slab_ = 1;
  uint64_t first_place_ = 1;
  /// Where the next row goes, and the room for rows from there to the end of the slab.
  uint64_t end_place_ = 0;
  size_t room_ = 0;

  /// Their numbers may wrap around.
  std::deque<Page> pages_;
  uint32_t first_page_ = 0;
  /// The last one, while it takes rows.
  Page* open_ = nullptr;
  size_t held_rows_ = 0;
  size_t held_bytes_ = 0;
  size_t live_bytes_ = 0;
  /// Closed pages that have rows to expire before the end of the input. They may have gone since.
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  /// At the end of the input: this many of the first pages have no row left.
  size_t emptied_pages_ = 0;

  KeyIndex index_;
  LargeVector<uint64_t> newest_;
  std::optional<Duration> period_;
  /// The rows before this place are linked.
  uint64_t linked_place_ = 0;
  std::unique_ptr<Bodies> bodies_;

  uint64_t next_name_ = 0;
  /// Changes are noted only from then on.
  bool is_saved_ = false;
  std::vector<uint32_t> changed_;
  std::vector<uint64_t> erased_;
};

}  // namespace millrace::sql
