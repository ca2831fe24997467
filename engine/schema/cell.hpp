#pragma once

#include <millrace/engine/base/arena.hpp>

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace millrace {

__extension__ using Int128 = __int128;

/// One value of a type that is known only at run time, or null. It owns nothing, and whoever holds it knows its type.
struct Cell {
  /// No size, and no decimal of 38 digits, has this in its high word.
  static constexpr int64_t kNull = INT64_MIN;

  uint64_t low;
  int64_t high;

  static constexpr Cell null() { return {0, kNull}; }
  /// Integers, booleans (0 or 1) and every kind of time.
  static constexpr Cell of_integer(int64_t value) { return {static_cast<uint64_t>(value), 0}; }
  /// A float32 too is held as a double.
  static constexpr Cell of_real(double value) { return {std::bit_cast<uint64_t>(value), 0}; }
  /// A decimal's digits. Its scale is its type's.
  static constexpr Cell of_wide(Int128 value) {
    return {static_cast<uint64_t>(value), static_cast<int64_t>(value >> 64)};
  }
  /// Strings and bytes. kPadding readable bytes must follow, even if there are none.
  static Cell of_text(std::string_view text) {
    return {reinterpret_cast<uintptr_t>(text.data()), static_cast<int64_t>(text.size())};
  }
  /// An array's items, a row's fields, or a map's keys and values in turn.
  static Cell of_items(std::span<const Cell> items) {
    return {reinterpret_cast<uintptr_t>(items.data()), static_cast<int64_t>(items.size())};
  }

  constexpr bool is_null() const { return high == kNull; }
  /// False for null too.
  constexpr bool is_true() const { return low != 0; }
  constexpr int64_t integer() const { return static_cast<int64_t>(low); }
  constexpr double real() const { return std::bit_cast<double>(low); }
  constexpr Int128 wide() const { return (Int128{high} << 64) | low; }
  // NOLINTBEGIN(performance-no-int-to-ptr)
  std::string_view text() const { return {reinterpret_cast<const char*>(low), static_cast<size_t>(high)}; }
  std::span<const Cell> items() const { return {reinterpret_cast<const Cell*>(low), static_cast<size_t>(high)}; }
  // NOLINTEND(performance-no-int-to-ptr)
};

/// Room for the items of a cell, which the caller fills.
inline std::span<Cell> allocate_cells(size_t count, StringArena& arena) {
  char* const bytes = arena.allocate((count * sizeof(Cell)) + alignof(Cell) - 1);
  return {reinterpret_cast<Cell*>(bytes + (-reinterpret_cast<uintptr_t>(bytes) % alignof(Cell))), count};
}

/// While it lives, this thread's writes through a Layout of cells put their text and items in `arena`.
class CellStorage {
 public:
  explicit CellStorage(StringArena& arena) : arena_(arena), outer_(current_) { current_ = this; }
  CellStorage(const CellStorage&) = delete;
  CellStorage& operator=(const CellStorage&) = delete;
  ~CellStorage() { current_ = outer_; }

  static CellStorage& current() { return *current_; }
  StringArena& arena() const { return arena_; }

  /// Says that `text`, which is padded, outlives the cells, so that its pieces need no copy.
  void borrow_from(std::string_view text) { borrowable_ = text; }
  Cell keep(std::string_view text) const {
    const auto offset = reinterpret_cast<uintptr_t>(text.data()) - reinterpret_cast<uintptr_t>(borrowable_.data());
    const bool borrows = offset < borrowable_.size() && offset + text.size() <= borrowable_.size();
    return Cell::of_text(borrows ? text : arena_.store(text));
  }

 private:
  static inline thread_local CellStorage* current_ = nullptr;

  StringArena& arena_;
  std::string_view borrowable_;
  CellStorage* outer_;
};

}  // namespace millrace
