#pragma once

#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/schema/scalars.hpp>
#include <millrace/engine/schema/time_text.hpp>

namespace millrace {

/// Settles what the text of a value leaves open. While a rule is not set, a value that depends on it is refused.
struct TextRules {
  DateOrder date_order = DateOrder::unknown;
  /// What a timestamp that is a bare number counts from 1970.
  std::chrono::nanoseconds epoch_unit{};
  /// For a time without an offset, which is otherwise UTC.
  std::optional<LocalZone> time_zone;
  /// The types were guessed from a sample, so a value that would have changed the guess is refused.
  bool types_are_guessed = false;
};

/// Whether `text` can be read as a `kind` only by losing something: 007 or +4930123456 as a number, 17 digits as a
/// double, 1 as true.
bool changes_meaning(std::string_view text, Kind kind);
/// Throws BadRecord if it does.
void check_guess(std::string_view text, Kind kind);

/// Appends a scalar so that read_scalar gives it back: numbers in their shortest exact form, times in ISO 8601 and UTC,
/// bytes in base64.
void write_scalar(const Layout& layout, const void* content, Encoder& out);

/// Overwrites a scalar from its text, or throws a BadRecord that quotes it. Numbers have a decimal point and no
/// grouping; an integer is never rounded.
void read_scalar(const Layout& layout, std::string_view text, const TextRules& rules, void* content);

void write_hex(std::string_view bytes, Encoder& out);

/// Empty if `text` is not a number of at most 38 digits. The scale is the one written: 1.50 has 2, 1e3 has -3.
std::optional<Decimal> parse_decimal(std::string_view text);
std::string to_string(const Decimal& value);

/// Throws BadRecord: the start of `text` in quotes, then `complaint`.
[[noreturn]] void refuse_text(std::string_view text, std::string_view complaint);

/// `lower` is ASCII, in lower case.
bool equals_ignoring_case(std::string_view text, std::string_view lower);

}  // namespace millrace
