#pragma once

#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/schema/moment.hpp>
#include <millrace/windowing/time.hpp>

#include <boost/describe/enum.hpp>

namespace millrace {

/// How to read 01/02/2024.
enum class DateOrder : uint8_t { unknown, day_first, month_first };
BOOST_DESCRIBE_ENUM(DateOrder, unknown, day_first, month_first)

/// The time zone of times that have no offset. Cheap to copy, and any thread may use it.
class LocalZone {
 public:
  /// A name such as "Europe/Paris". Throws GraphError.
  explicit LocalZone(const std::string& name);

  const std::string& name() const;
  /// From what its clocks showed, as if that were UTC. Of a time that they showed twice, the first.
  int64_t utc_seconds(int64_t local) const;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

/// Reads a date, then perhaps a time, then perhaps an offset; without one the time is in `zone`, or else UTC. The date
/// may be 2024-01-31, 2024/1/31, 20240131, 31.01.2024, 31/01/2024, 1/31/2024, 31 Jan 2024 or January 31, 2024. Throws
/// BadRecord, also for a year of two digits and for a date that could be either of two days.
Moment parse_moment(std::string_view text, DateOrder order, const std::optional<LocalZone>& zone = std::nullopt);
/// The same as an event time.
Timestamp parse_timestamp(std::string_view text, DateOrder order = DateOrder::unknown);
/// Days since 1970. A time, if there is one, must be midnight.
int64_t parse_date(std::string_view text, DateOrder order);
/// Nanoseconds since midnight, from 13:05, 13:05:09.25 or 1:05 PM.
int64_t parse_time_of_day(std::string_view text);

/// The order that a date such as 31/01/2024 proves, if `text` starts with one.
DateOrder evident_date_order(std::string_view text);

/// ISO 8601, with 0, 3, 6 or 9 digits of a second.
void write_moment(Moment moment, Encoder& out);
void write_date(int64_t days, Encoder& out);
void write_time_of_day(int64_t nanos, Encoder& out);

}  // namespace millrace
