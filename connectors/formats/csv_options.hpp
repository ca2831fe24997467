#pragma once

#include <millrace/engine/schema/scalar_text.hpp>

namespace millrace {

/// What is left at its default is learnt from the start of each file, where that leaves no doubt.
struct CsvOptions {
  /// When reading, a comma, semicolon, tab or bar is found from the header. When writing, the default is a comma.
  char separator = '\0';
  /// A point or a comma, for reading.
  char decimal_mark = '\0';
  DateOrder date_order = DateOrder::unknown;
  /// What a timestamp that is a bare number counts from 1970.
  std::chrono::nanoseconds epoch_unit{};
  /// Without a header, the columns are the fields in their order.
  bool header = true;
  /// Lets an optional field have no column.
  bool allow_missing_columns = false;
  /// Text that a spreadsheet would run as a formula is written behind an apostrophe, which reading takes off again.
  bool guard_formulas = true;
  /// For a time without an offset, which is otherwise UTC.
  std::optional<LocalZone> time_zone;

  TextRules rules() const { return {date_order, epoch_unit, time_zone}; }
};

}  // namespace millrace
