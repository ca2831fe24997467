#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/records.hpp>

#include <fmt/core.h>

namespace millrace {

LogFormat LogFormat::in_zone(std::string zone) const {
  LogFormat changed = *this;
  logs::load_zone(zone);
  changed.times_.zone = std::move(zone);
  return changed;
}

LogFormat LogFormat::in_year(int year) const {
  if (year < 1000 || year > 9999) throw GraphError(fmt::format("a log's year has four digits, unlike {}", year));
  LogFormat changed = *this;
  changed.times_.year = year;
  return changed;
}

LogFormat LogFormat::written_near(Timestamp time) const {
  LogFormat changed = *this;
  changed.times_.now = time;
  return changed;
}

LogFormat LogFormat::with_rules(const TextRules& rules) const {
  LogFormat changed = *this;
  changed.times_.text = rules;
  changed.times_.text.time_zone.reset();
  if (rules.time_zone) changed.times_.zone = rules.time_zone->name();
  return changed;
}

std::string LogFormat::description() const {
  return fmt::format("{} zone={} year={} near={} {}", syntax_, times_.zone, times_.year.value_or(0),
                     times_.now ? to_string(*times_.now) : "now", detail::describe(times_.text));
}

std::unique_ptr<logs::Splitter> LogFormat::make_splitter(const Schema& columns) const { return make_(columns); }

}  // namespace millrace
