#pragma once

#include <millrace/connectors/formats/log_format.hpp>

#include <cctz/time_zone.h>

namespace millrace::logs {

/// This machine's for an empty name. Throws GraphError.
cctz::time_zone load_zone(const std::string& name);

/// The length of a time such as "Jan  2 13:05:09" at the start of `text`, or 0.
size_t yearless_time_size(std::string_view text);

/// Reads the times of one column. Used by one thread at a time. Of a time in the same minute as the one before, it
/// reads only the seconds, and of the same time nothing.
class TimeReader {
 public:
  explicit TimeReader(const TimeRules& rules) : rules_(rules), zone_(load_zone(rules.zone)) {}

  /// Overwrites a timestamp, whose layout is the same each time, or throws BadRecord.
  void read(std::string_view text, const Layout& layout, void* content);

 private:
  std::optional<Moment> recall(std::string_view text) const;
  void remember(std::string_view text, Moment moment);
  Moment parse(std::string_view text) const;
  Moment parse_yearless(std::string_view text) const;
  /// From what the zone's clocks showed, as if that were UTC.
  Moment from_local(Moment local) const;
  int64_t now() const;

  TimeRules rules_;
  cctz::time_zone zone_;
  /// The text around the last time's seconds, and the start of its minute.
  std::string before_;
  std::string after_;
  int64_t minute_ = 0;
  /// The last time, and its count in the layout.
  std::string last_;
  int64_t last_count_ = 0;
};

}  // namespace millrace::logs
