#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>

#include <cctz/time_zone.h>

#include <algorithm>

namespace millrace::sql {

namespace {

using enum TypeId;

/// The seconds east of UTC in +01:00, -0530, UTC+8 or GMT-08:00.
std::optional<int64_t> fixed_offset(std::string_view name) {
  if (equals_ignoring_case(name, "utc") || name == "Z") return 0;
  if (name.starts_with("UTC") || name.starts_with("GMT")) name.remove_prefix(3);
  if (!name.starts_with('+') && !name.starts_with('-')) return std::nullopt;
  std::string clock(name.substr(1));
  if (clock.size() <= 2) clock += ":00";
  if (clock.find(':') == std::string::npos) clock.insert(clock.size() - 2, 1, ':');
  const auto nanos = try_parse_time_of_day(clock);
  if (!nanos) return std::nullopt;
  return *nanos / Moment::kNanosPerSecond * (name[0] == '-' ? -1 : 1);
}

/// cctz would also open a path, and a name may come from a row.
bool looks_like_zone(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '/' || c == '_' || c == '-' ||
           c == '+';
  };
  return !name.empty() && name.size() <= 64 && name[0] >= 'A' && name[0] <= 'Z' &&
         std::all_of(name.begin(), name.end(), is_allowed);
}

class Zone {
 public:
  explicit Zone(std::string_view name) {
    if (const auto offset = fixed_offset(name)) {
      zone_ = cctz::fixed_time_zone(cctz::seconds(*offset));
    } else if (!looks_like_zone(name) || !cctz::load_time_zone(std::string(name), &zone_)) {
      refuse_text(name,
                  "is no time zone in this system's database (package tzdata); write one like Europe/Paris or +01:00");
    }
  }

  int64_t to_local(int64_t utc) const {
    const cctz::time_point<cctz::seconds> instant{cctz::seconds(floor_div(utc, kSecond))};
    return checked_add(utc, zone_.lookup(instant).offset * kSecond, timestamp);
  }

  /// A time that the clocks repeat or skip has the offset from before the change.
  int64_t to_utc(int64_t local) const {
    const int64_t seconds = floor_div(local, kSecond);
    const int64_t instant = zone_.lookup(cctz::civil_second(1970, 1, 1) + seconds).pre.time_since_epoch().count();
    return checked_add(local, (instant - seconds) * kSecond, timestamp);
  }

 private:
  cctz::time_zone zone_;
};

struct AtZone : Prepared<Zone, 1> {
  Cell operator()(const Arguments& in) { return Cell::of_integer(get(in).to_local(in.integer(0))); }
};

class ConvertZone {
 public:
  static void check(const Expr& call) {
    decltype(from_)::check(call);
    decltype(to_)::check(call);
  }
  Cell operator()(const Arguments& in) {
    return Cell::of_integer(to_.get(in).to_local(from_.get(in).to_utc(in.integer(0))));
  }

 private:
  Prepared<Zone, 1> from_;
  Prepared<Zone, 2> to_;
};

constexpr Signature kSignatures[] = {
    {"AT TIME ZONE", timestamp, {timestamp, varchar}, kernel<AtZone>, kMayFail, 0, AtZone::check},
    {"CONVERT_TZ", timestamp, {timestamp, varchar, varchar}, kernel<ConvertZone>, kMayFail, 0, ConvertZone::check},
};

}  // namespace

Family time_zone_functions() { return {.signatures = kSignatures}; }

}  // namespace millrace::sql
