#pragma once

#include <millrace/connectors/formats/csv_numbers.hpp>
#include <millrace/engine/schema/time_text.hpp>
#include <millrace/engine/sql/data/type.hpp>

namespace millrace::tables {

/// The narrowest type that keeps all that a column's values say. Where there is doubt, that is VARCHAR.
class TypeGuess {
 public:
  /// Where a value is from, which decides the spellings that it may have.
  enum class Origin : uint8_t { csv, log, json_string, json_literal };

  void add(std::string_view text, Origin origin);

  /// Whether any value was not null.
  bool has_values() const { return has_values_; }
  sql::Type type(csv::NumberStyle style = {}) const;
  /// Whether it has a type other than VARCHAR under either decimal mark.
  bool is_typed() const;
  /// What its values prove, or else 0 and unknown.
  char decimal_mark() const;
  DateOrder date_order() const { return (possible_ & kTimestamp) != 0 ? order_ : DateOrder::unknown; }

 private:
  enum Possible : uint8_t {
    kBoolean = 1,
    kInteger = 2,
    kReal = 4,
    /// The two above where the decimal mark is a comma.
    kCommaInteger = 8,
    kCommaReal = 16,
    kDate = 32,
    kTimestamp = 64,
    kTime = 128,
  };
  static constexpr unsigned kPointNumbers = kInteger | kReal;
  static constexpr unsigned kCommaNumbers = kCommaInteger | kCommaReal;
  static constexpr unsigned kNumbers = kPointNumbers | kCommaNumbers;

  unsigned numbers_for(std::string_view text, Origin origin);
  unsigned times_for(std::string_view text, Origin origin);

  unsigned possible_ = 0xFF;
  DateOrder order_ = DateOrder::unknown;
  bool has_values_ = false;
  /// 555 123 456, 192.168.100.200 and Nan are numbers only among others.
  bool has_sure_number_ = false;
  bool has_comma_ = false;
};

/// The one order that the columns prove, if they agree.
class DateOrders {
 public:
  void add(const TypeGuess& column) { proved_ |= static_cast<unsigned>(column.date_order()); }
  DateOrder agreed() const { return proved_ > 2 ? DateOrder::unknown : static_cast<DateOrder>(proved_); }

 private:
  unsigned proved_ = 0;
};

}  // namespace millrace::tables
