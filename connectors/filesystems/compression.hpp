#pragma once

#include <millrace/connectors/filesystems/conversion.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

enum class Compression : uint8_t { none, gzip, zstd, bzip2 };

/// ".gz", ".zst", ".bz2", or empty.
std::string_view suffix_of(Compression compression);
/// The compression whose suffix `name` ends in.
Compression compression_named_by(std::string_view name);

/// The most bytes that detect_compression() needs.
inline constexpr size_t kMagicSize = 10;

/// The compression of a file that starts with `head`, or nothing if more bytes are needed to tell.
/// Throws IoError, naming `path`, for a well-known format that cannot be read.
std::optional<Compression> detect_compression(std::string_view head, const std::string& path);

/// Reads every member of a file; one that is cut short or corrupt is an error. `compression` is not none.
std::unique_ptr<Conversion> decompressor(Compression compression);

/// Appends `bytes` to `out` as one whole member. Members may be made in parallel: joined, they are a valid file.
void compress_member(Compression compression, std::string_view bytes, std::string& out);

}  // namespace millrace
