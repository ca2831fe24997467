#pragma once

#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/engine/runtime/stage.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Gathers the bytes of any number of files into large writes, in bounded memory, and compresses them on all lanes.
/// Only the driver's thread calls it.
class BlockWriter {
 public:
  /// One file. Once added to, it must live until the next flush().
  class Target {
   public:
    Target() = default;
    Target(const Target&) = delete;
    Target& operator=(const Target&) = delete;
    virtual ~Target() = default;

   private:
    friend class BlockWriter;
    virtual void write(std::string_view bytes) = 0;

    std::string gathered_;
    bool is_listed_ = false;
    bool has_blocks_ = false;
  };

  BlockWriter(Compression compression, size_t lanes) : compression_(compression), lanes_(lanes) {}

  /// Adding no bytes still makes a valid, empty file.
  void add(Target& target, std::string_view bytes, Step& step);
  /// Writes all that has been added.
  void flush(Step& step);

 private:
  struct Block {
    Target* target;
    std::string bytes;
  };

  void seal(Target& target, Step& step);
  void write_sealed(Step& step);

  Compression compression_;
  size_t lanes_;
  std::vector<Target*> listed_;
  size_t gathered_ = 0;
  std::vector<Block> sealed_;
};

}  // namespace millrace
