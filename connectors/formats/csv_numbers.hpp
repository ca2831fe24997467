#pragma once

#include <millrace/engine/schema/kind.hpp>

#include <string>
#include <string_view>

/// Numbers as spreadsheets write them: 1,234.5, 1.234,5, 1 234,5 and 1'234.5.
namespace millrace::csv {

/// The decimal mark that `text` proves, or 0. 1,5 proves a comma, and 1,500 nothing.
char evident_decimal_mark(std::string_view text);

struct NumberStyle {
  char separator = ',';
  /// 0 if it is not known.
  char decimal_mark = '\0';

  /// Whether a point in a number of this kind is the decimal mark, whatever follows it.
  bool has_plain_points(Kind kind) const {
    return decimal_mark == '.' || (decimal_mark == '\0' && separator != ';' && !is_integer(kind));
  }
};

/// `text` without grouping and with a decimal point, in `scratch` if that changes it. Throws BadRecord if it could be
/// either of two numbers. What is no number at all comes back as it is.
std::string_view plain_number(std::string_view text, Kind kind, NumberStyle style, std::string& scratch);

}  // namespace millrace::csv
