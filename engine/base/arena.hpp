#pragma once

#include <millrace/engine/coders/bytes.hpp>

#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

namespace millrace {

/// Copies of strings that stay where they are until clear(). kPadding readable bytes follow each.
class StringArena {
 public:
  std::string_view store(std::string_view text) {
    char* copy = allocate(text.size());
    if (!text.empty()) std::memcpy(copy, text.data(), text.size());
    return {copy, text.size()};
  }
  /// Room for a string that the caller writes.
  char* allocate(size_t size) {
    if (size >= room_) [[unlikely]]
      add_block(size);
    room_ -= size;
    stored_ += size;
    return (next_ += size) - size;
  }
  /// Takes back the end of the last string.
  void give_back(size_t size) {
    next_ -= size;
    room_ += size;
    stored_ -= size;
  }
  /// Bytes stored since the last clear().
  size_t stored() const { return stored_; }
  /// Keeps the blocks of ordinary size for reuse.
  void clear();

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    size_t size = 0;
  };
  void add_block(size_t at_least);

  char* next_ = nullptr;
  size_t room_ = 0;
  size_t stored_ = 0;
  std::vector<Block> blocks_;
  size_t blocks_in_use_ = 0;
};

}  // namespace millrace
