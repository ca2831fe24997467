#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

/// Turns one stream of bytes into another, piece by piece. Used by one thread at a time.
class Conversion {
 public:
  virtual ~Conversion() = default;

  /// Consumes the start of `in` and fills the start of `out`, advancing both. It advances neither only if it needs
  /// more input than `in` holds. Throws Error with the cause, but not the place, if the input is malformed.
  virtual void convert(std::string_view& in, std::span<char>& out) = 0;
  /// Throws such an Error unless the input may end here, with `left` unconsumed.
  virtual void finish(std::string_view left) = 0;
};

/// The bytes of `source` after `conversion`. Malformed input is an IoError that names `path` and the byte.
std::unique_ptr<ByteStream> convert(std::unique_ptr<ByteStream> source, std::unique_ptr<Conversion> conversion,
                                    std::string path);

/// To UTF-8 from an encoding that iconv knows. Throws GraphError for any other.
std::unique_ptr<Conversion> from_encoding(const std::string& encoding);

}  // namespace millrace
