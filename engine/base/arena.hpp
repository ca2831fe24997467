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
    if (text.size() >= room_) [[unlikely]]
      add_block(text.size());
    char* copy = next_;
    if (!text.empty()) std::memcpy(copy, text.data(), text.size());
    next_ += text.size();
    room_ -= text.size();
    stored_ += text.size();
    return {copy, text.size()};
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
