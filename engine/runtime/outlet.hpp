#pragma once

#include <millrace/engine/runtime/element_buffer.hpp>

#include <vector>

namespace millrace {

/// One output of one transform on one lane. It collects values in recycled slots and pushes each full batch down the
/// chain at once. Values get their timestamp, window and pane in one of three ways:
///
///  - derived: begin(input), then the values of each input row followed by end_row(), then flush();
///  - stamped: stamp(...) before each run of values, then flush();
///  - whole batches: the send functions.
class Outlet {
 public:
  Outlet(const ElementType& type, size_t batch_size, Receiver& next);

  const ElementType& type() const { return *type_; }
  size_t batch_size() const { return batch_size_; }
  /// Of the strings in hand that were copied.
  size_t copied_bytes() const { return arena_.stored(); }
  /// Elements pushed so far.
  uint64_t sent() const { return sent_; }

  /// The slot of one more value, holding an old one.
  template <class T>
  Slot<T>& add() {
    if (size_ >= limit_) [[unlikely]]
      make_room();
    return static_cast<Slot<T>*>(slots_)[size_++];
  }
  /// Room for `count` more values, of which the caller then calls added() with the number that it wrote.
  template <class T>
  Slot<T>* room_for(size_t count) {
    if (size_ + count < limit_) [[likely]]
      return static_cast<Slot<T>*>(slots_) + size_;
    return static_cast<Slot<T>*>(make_room_for(count));
  }
  void* untyped_room_for(size_t count) {
    return size_ + count < limit_ ? static_cast<char*>(slots_) + (size_ * slot_size_) : make_room_for(count);
  }
  void added(size_t count) { size_ += static_cast<uint32_t>(count); }
  /// Gives the value that was added last a timestamp of its own.
  void set_last_timestamp(Timestamp timestamp) {
    if (own_timestamps_.size() < size_) [[unlikely]]
      own_timestamps_.resize(capacity_, kInherit);
    own_timestamps_[size_ - 1] = timestamp;
    has_own_timestamps_ = true;
  }

  /// Says that `text`, a string of the input batch, outlives the values in hand, so that its pieces need no copy.
  void borrow_from(std::string_view text) { borrowable_ = text; }
  bool can_borrow(std::string_view text) const {
    const auto offset = reinterpret_cast<uintptr_t>(text.data()) - reinterpret_cast<uintptr_t>(borrowable_.data());
    return offset < borrowable_.size() && offset + text.size() <= borrowable_.size();
  }
  /// `text` as the content of a slot, which must have been taken first.
  std::string_view keep(std::string_view text) { return can_borrow(text) ? text : copy(text); }
  /// For what the slots point to. Take the slot first: doing so may push the values in hand, and clear this.
  StringArena& arena() {
    limit_copies();
    return arena_;
  }

  /// The values that follow are made from `input`, starting at row `first`.
  void begin(const Batch& input, size_t first = 0);
  void end_row() {
    *next_end_++ = size_;
    if (size_ >= enough_) [[unlikely]]
      flush_rows();
  }
  /// added() and end_row() for many rows at once: each ends after that many of the `count` values.
  void added_rows(size_t count, std::span<const uint32_t> ends);
  /// Takes back the values of the row in hand. False if some of them have been pushed already.
  bool retract_row();

  /// The values that follow have this timestamp, window and pane.
  void stamp(Timestamp timestamp, const Window& window, const PaneInfo& pane);

  /// Pushes what is in hand, and forgets the input or the stamp.
  void flush();

  /// Pushes a batch that the caller holds, after what is in hand.
  void send(const Batch& batch);
  /// Pushes the added values, of which the i-th was made from row first + i of `input`.
  void send_mapped(const Batch& input, size_t first);
  /// The same where it was made from row rows[i].
  void send_mapped(const Batch& input, Selection rows);
  /// A copy of some rows of `input`, to be passed to send(). Nothing may be in hand.
  Batch select(const Batch& input, Selection rows);

 private:
  static constexpr Timestamp kInherit = Timestamp::from_millis(INT64_MIN);
  static constexpr size_t kStringBytesPerBatch = size_t{1} << 20;

  std::string_view copy(std::string_view text);
  void limit_copies() {
    if (arena_.stored() < kStringBytesPerBatch) [[likely]]
      return;
    enough_ = 0;
    if (arena_.stored() >= 4 * kStringBytesPerBatch) limit_ = 0;
  }
  void make_room();
  void* make_room_for(size_t count);
  void reserve(size_t count);
  void flush_rows();
  void flush_part_of_row();
  void push_runs();
  void push_values(Batch batch);
  void inherit(Batch& batch, const Batch& from, Selection rows);
  size_t rows_ended() const { return static_cast<size_t>(next_end_ - ends_.data()); }

  void* slots_ = nullptr;
  uint32_t size_ = 0;
  /// A row that ends with `enough_` values in hand pushes them. One that gets to `limit_` pushes them half-way.
  uint32_t enough_;
  uint32_t limit_ = 0;
  uint32_t* next_end_ = nullptr;
  std::string_view borrowable_;

  const ElementType* type_;
  size_t slot_size_;
  Receiver* next_;
  uint32_t batch_size_;
  size_t capacity_ = 0;
  uint64_t sent_ = 0;
  std::unique_ptr<Column> column_;
  StringArena arena_;

  /// A run is the values of one input row or of one stamp. These are the sizes at which the runs ended.
  std::vector<uint32_t> ends_;
  const Batch* input_ = nullptr;
  size_t first_row_ = 0;
  bool first_row_was_cut_ = false;
  struct Stamps {
    std::vector<Timestamp> timestamps;
    std::vector<Window> windows;
    std::vector<PaneInfo> panes;
  } stamps_;

  std::vector<Timestamp> own_timestamps_;
  bool has_own_timestamps_ = false;
  std::vector<uint32_t> run_of_value_;
  MetaBuffer<Timestamp> timestamps_;
  MetaBuffer<Window> windows_;
  MetaBuffer<PaneInfo> panes_;
};

}  // namespace millrace
