#pragma once

#include <millrace/engine/sql/order/packed_row.hpp>

namespace millrace::sql::ordering {

/// Padded memory for the rows and lists of one key group, in classes of size that each reuse what is released.
class RowPool {
 public:
  /// Aligned for a pointer.
  char* allocate(size_t size) {
    const size_t room = room_for(size);
    const size_t index = class_of(room);
    in_use_ += room;
    if (index >= free_.size() || free_[index] == nullptr) return carve(room);
    char* const taken = free_[index];
    std::memcpy(&free_[index], taken, sizeof taken);
    return taken;
  }
  void release(const void* memory, size_t size) {
    const size_t room = room_for(size);
    const size_t index = class_of(room);
    in_use_ -= room;
    if (index >= free_.size()) free_.resize(index + 1);
    char* const given = static_cast<char*>(const_cast<void*>(memory));
    std::memcpy(given, &free_[index], sizeof given);
    free_[index] = given;
  }
  PackedRow copy(PackedRow row) {
    char* const bytes = allocate(row.size());
    std::memcpy(bytes, row.data(), row.size());
    return PackedRow(bytes);
  }
  void release(PackedRow row) { release(row.data(), row.size()); }

  /// What allocate() really gives.
  static size_t room_for(size_t size) {
    const size_t unit = size <= kSmall ? kUnit : std::bit_floor(size - 1) / kClassesPerDoubling;
    return (size + unit - 1) & ~(unit - 1);
  }
  size_t in_use() const { return in_use_; }
  bool is_sparse() const { return held_ > kWorthShrinking && held_ / 4 > in_use_; }

 private:
  static constexpr size_t kUnit = 16;
  static constexpr size_t kSmall = 512;
  static constexpr size_t kClassesPerDoubling = 4;
  static constexpr size_t kWorthShrinking = size_t{1} << 20;

  static size_t class_of(size_t room) {
    if (room <= kSmall) return room / kUnit;
    const size_t doublings = std::bit_width((room - 1) / kSmall);
    return (kSmall / kUnit) + (doublings * kClassesPerDoubling) +
           (room / (std::bit_floor(room - 1) / kClassesPerDoubling));
  }
  char* carve(size_t room);

  std::vector<LargeVector<char>> blocks_;
  std::span<char> rest_;
  /// By class: a list that is linked through the memory itself.
  std::vector<char*> free_;
  size_t held_ = 0;
  size_t in_use_ = 0;
};

}  // namespace millrace::sql::ordering
