#pragma once

#include <millrace/engine/schema/moment.hpp>

#include <string_view>

// For callers to whom bad text is an ordinary case. Each reads what read_scalar reads without TextRules, and is empty
// where that would throw.

namespace millrace {

std::optional<bool> try_parse_boolean(std::string_view text);
std::optional<int64_t> try_parse_integer(std::string_view text);
std::optional<double> try_parse_real(std::string_view text);
std::optional<Moment> try_parse_moment(std::string_view text);
/// Nanoseconds since midnight.
std::optional<int64_t> try_parse_time_of_day(std::string_view text);

}  // namespace millrace
