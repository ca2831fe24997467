#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

// Numbers with units, as people type them. Reading is exact, and throws OptionError rather than round or wrap.

namespace millrace {

struct ByteSize {
  uint64_t bytes = 0;

  auto operator<=>(const ByteSize&) const = default;
};

/// Reads 4096, 2GB or 1.5GiB, in any letter case. KB is 1000 bytes and KiB is 1024.
ByteSize parse_size(std::string_view text);
std::string to_string(ByteSize size);

/// Reads 100ms, 1.5s or 1h30m as a count of `tick`s.
int64_t parse_duration(std::string_view text, std::chrono::nanoseconds tick);
std::string format_duration(int64_t count, std::chrono::nanoseconds tick);

}  // namespace millrace
