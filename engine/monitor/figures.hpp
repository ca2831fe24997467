#pragma once

#include <millrace/engine/runtime/status.hpp>

// Numbers as people read them at a glance: rounded, unlike those of options/quantities.hpp.

namespace millrace::monitor {

/// 950, 12.3k, 4.56M.
std::string rough_count(double count);
/// 950 B, 12.3 kB, 4.56 MB.
std::string rough_size(double bytes);
/// 12ms, 3.4s, 5min 6s, 7h 8min, 9d 10h.
std::string rough_span(Seconds span);
/// 2015-05-17 10:05:00 UTC, with milliseconds unless they are 0, and without the date if that is today's.
std::string clock_text(Timestamp time, Timestamp now);
/// 1 record, 12.3k records.
std::string counted(uint64_t count, std::string_view noun);
std::string percent(double share);

}  // namespace millrace::monitor
