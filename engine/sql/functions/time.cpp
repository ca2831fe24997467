#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

#include <chrono>

// The fields of times, rounding, counts since 1970, and the clock.

namespace millrace::sql {

namespace {

using enum TypeId;

/// Each has the unit as its first argument.
class Extract {
 public:
  explicit Extract(const Expr& call)
      : field_(unit_of(*call.args[0], TimeUnit::epoch)), type_(call.args[1]->type.id()) {}

  Cell operator()(Cell /*unit*/, Cell value) const {
    const int64_t count = value.integer();
    if (type_ == timestamp) return Cell::of_integer(extract(field_, count));
    if (type_ == TypeId::time) return Cell::of_integer(extract(field_, count / kNanosPerMicro));
    if (type_ == month_interval) return Cell::of_integer(field_ == TimeUnit::month ? count % 12 : count / 12);
    if (field_ == TimeUnit::day || field_ == TimeUnit::epoch)
      return Cell::of_integer(count / (field_ == TimeUnit::day ? kDay : kSecond));
    return Cell::of_integer(extract(field_, std::abs(count % kDay)) * (count < 0 ? -1 : 1));
  }

 private:
  TimeUnit field_;
  TypeId type_;
};

/// FLOOR and CEIL. Neighbouring rows mostly lie in the same period, so it remembers the last.
class RoundTime {
 public:
  explicit RoundTime(const Expr& call)
      : unit_(unit_of(*call.args[1])),
        is_time_(call.type == TypeId::time),
        goes_up_(call.is_call("CEIL")),
        length_(length_of(unit_) * (is_time_ ? kNanosPerMicro : 1)) {}

  Cell operator()(Cell value) {
    const int64_t count = value.integer();
    if (count < start_ || count >= end_) find_period(count);
    if (!goes_up_ || count == start_) return Cell::of_integer(start_);
    return Cell::of_integer(is_time_ ? end_ % (kDay * kNanosPerMicro) : end_);
  }

 private:
  void find_period(int64_t count) {
    int64_t start = 0;
    if (unit_ <= TimeUnit::week) {
      const int64_t to_monday = unit_ == TimeUnit::week ? 3 * kDay : 0;
      start = checked_subtract(count, floor_mod(checked_add(count, to_monday, timestamp), length_), timestamp);
      end_ = checked_add(start, length_, timestamp);
    } else {
      // Centuries and millennia start with a year that ends in 1.
      const int64_t months = CivilDay::of(floor_div(count, kDay)).months();
      const int64_t first = months - floor_mod(months - (unit_ >= TimeUnit::century ? 12 : 0), length_);
      start = checked_multiply(CivilDay::of_months(first).days(), kDay, timestamp);
      end_ = checked_multiply(CivilDay::of_months(first + length_).days(), kDay, timestamp);
    }
    start_ = start;
  }

  TimeUnit unit_;
  bool is_time_;
  bool goes_up_;
  int64_t length_;
  int64_t start_ = 0;
  int64_t end_ = 0;
};

Cell last_day(Cell value) {
  const CivilDay day = CivilDay::of(floor_div(value.integer(), kDay));
  return Cell::of_integer(CivilDay::of_months(day.months() + 1).days() - 1);
}

Cell make_date(const Arguments& in) {
  constexpr int64_t kMostYears = 290'000;
  const CivilDay day{in.integer(0), in.integer(1), in.integer(2)};
  const bool exists = day.year >= -kMostYears && day.year <= kMostYears && day.month >= 1 && day.month <= 12 &&
                      day.day >= 1 && day.day <= day.days_in_month();
  if (!exists) refuse("the calendar has no such day");
  return Cell::of_integer(day.days());
}

template <int64_t kUnit>
Cell to_epoch(Cell value) {
  return Cell::of_integer(floor_div(value.integer(), kUnit));
}

/// From a count of the units that the function's name says.
class FromEpoch {
 public:
  explicit FromEpoch(const Expr& call)
      : type_(call.args[0]->type),
        places_(call.is_call("TIMESTAMP_SECONDS")  ? 6
                : call.is_call("TIMESTAMP_MILLIS") ? 3
                                                   : 0) {}

  Cell operator()(Cell count) const {
    const auto unit = static_cast<int64_t>(power_of_ten(places_));
    if (type_.is_integer()) return Cell::of_integer(checked_multiply(count.integer(), unit, timestamp));
    if (type_.is_real()) {
      const double micros = std::round(count.real() * static_cast<double>(unit));
      if (!(std::fabs(micros) < 0x1p63)) refuse_overflow(timestamp);
      return Cell::of_integer(static_cast<int64_t>(micros));
    }
    const auto micros = shift_digits(count.wide(), places_ - type_.scale(), Rounding::down);
    if (!micros || !fits_64_bits(*micros)) refuse_overflow(timestamp);
    return Cell::of_integer(static_cast<int64_t>(*micros));
  }

 private:
  const Type& type_;
  int places_;
};

class Clock {
 public:
  void forget() { now_ = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()); }
  Cell operator()(const Arguments& /*in*/) const { return Cell::of_integer(now_.time_since_epoch().count()); }

 private:
  Instant now_;
};

ExprPtr resolve_clock(std::string_view name, Exprs& /*args*/) {
  // An Evaluator computes one Expr once, so that all uses in a row agree.
  static const ExprPtr now = make_call("CURRENT_TIMESTAMP", timestamp, {}, kernel<Clock>, kVolatile);
  static const ExprPtr processing_time = make_call("PROCTIME", timestamp, {}, kernel<Clock>, kVolatile);
  if (name == "PROCTIME") return processing_time;
  if (name == "UNIX_TIMESTAMP") return call("UNIX_SECONDS", {now});
  return cast(now, name == "CURRENT_DATE" ? date : name == "CURRENT_TIME" ? TypeId::time : timestamp);
}

bool has_field(const Type& type, TimeUnit field) {
  if (type == month_interval) return field == TimeUnit::month || field == TimeUnit::year;
  return type == timestamp || field == TimeUnit::epoch || field <= (type == interval ? TimeUnit::day : TimeUnit::hour);
}

ExprPtr resolve_extract(std::string_view /*name*/, Exprs& args) {
  const TimeUnit field = unit_of(*args[0], TimeUnit::epoch);
  ExprPtr value = args[1];
  if (can_coerce(*value, timestamp)) value = coerce(value, timestamp);
  if (value->type.id() < TypeId::time || value->type.id() > month_interval) return nullptr;
  if (!has_field(value->type, field)) throw GraphError(to_string(value->type) + " has no field " + to_string(*args[0]));
  return make_call("EXTRACT", bigint, {unit_constant(field), value}, kernel<Extract>, kNeverFails);
}

ExprPtr resolve_field(std::string_view name, Exprs& args) {
  Exprs extended{text_constant(name), args[0]};
  return resolve_extract(name, extended);
}

ExprPtr resolve_round(std::string_view name, Exprs& args) {
  const Type type = args[0]->type;
  if (type != TypeId::time && !can_coerce(*args[0], timestamp)) return nullptr;
  const ExprPtr unit = unit_constant(unit_of(*args[1], type == TypeId::time ? TimeUnit::hour : TimeUnit::millennium));
  const ExprPtr value = type == TypeId::time ? args[0] : coerce(args[0], timestamp);
  ExprPtr rounded = make_call(name, value->type, {value, unit}, kernel<RoundTime>, kMayFail);
  return type == date ? cast(rounded, date) : rounded;
}

ExprPtr resolve_truncate(std::string_view /*name*/, Exprs& args) {
  const bool unit_is_last =
      is_text_literal(*args[1]) && !args[1]->value.cell().is_null() && find_unit(args[1]->value.cell().text());
  Exprs ordered = unit_is_last ? args : Exprs{args[1], args[0]};
  return resolve_round("FLOOR", ordered);
}

ExprPtr resolve_from_epoch(std::string_view name, Exprs& args) {
  const ExprPtr count = args[0]->type == null ? cast(args[0], bigint) : literal_as_number(args[0]);
  return count->type.is_number() ? make_call(name, timestamp, {count}, kernel<FromEpoch>, kMayFail) : nullptr;
}

ExprPtr resolve_with_precision(std::string_view /*name*/, Exprs& args) {
  constexpr std::array<std::string_view, 3> kNames{"TIMESTAMP_SECONDS", "TIMESTAMP_MILLIS", "TIMESTAMP_MICROS"};
  if (args.size() == 1) return resolve_from_epoch(kNames[1], args);
  const uint64_t digits = args[1]->value.cell().low;
  const bool is_known =
      args[1]->type.is_integer() && !args[1]->value.cell().is_null() && digits <= 6 && digits % 3 == 0;
  return is_known ? resolve_from_epoch(kNames.at(digits / 3), args) : nullptr;
}

constexpr std::string_view kTime = "a date, a time or an interval";

constexpr Rule kRules[] = {
    {"EXTRACT", 2, 2, resolve_extract, "a unit, and a date, a time or an interval"},
    {"YEAR", 1, 1, resolve_field, kTime},
    {"QUARTER", 1, 1, resolve_field, kTime},
    {"MONTH", 1, 1, resolve_field, kTime},
    {"WEEK", 1, 1, resolve_field, kTime},
    {"DAY", 1, 1, resolve_field, kTime},
    {"DAYOFWEEK", 1, 1, resolve_field, kTime},
    {"DAYOFYEAR", 1, 1, resolve_field, kTime},
    {"HOUR", 1, 1, resolve_field, kTime},
    {"MINUTE", 1, 1, resolve_field, kTime},
    {"SECOND", 1, 1, resolve_field, kTime},
    {"FLOOR", 2, 2, resolve_round, "a time TO a unit"},
    {"CEIL", 2, 2, resolve_round, "a time TO a unit"},
    {"DATE_TRUNC", 2, 2, resolve_truncate, "a unit and a time"},
    {"TIMESTAMP_SECONDS", 1, 1, resolve_from_epoch, "a number"},
    {"TIMESTAMP_MILLIS", 1, 1, resolve_from_epoch, "a number"},
    {"TIMESTAMP_MICROS", 1, 1, resolve_from_epoch, "a number"},
    {"TO_TIMESTAMP_LTZ", 1, 2, resolve_with_precision, "a number, and its precision: 0, 3 or 6"},
    {"CURRENT_TIMESTAMP", 0, 0, resolve_clock, "nothing"},
    {"CURRENT_DATE", 0, 0, resolve_clock, "nothing"},
    {"CURRENT_TIME", 0, 0, resolve_clock, "nothing"},
    {"PROCTIME", 0, 0, resolve_clock, "nothing"},
    {"UNIX_TIMESTAMP", 0, 0, resolve_clock, "nothing"},
};

constexpr Signature kSignatures[] = {
    {"LAST_DAY", date, {timestamp}, kPlain<last_day>},
    {"MAKE_DATE", date, {bigint, bigint, bigint}, kPlain<make_date>, kMayFail},
    {"UNIX_DATE", bigint, {timestamp}, kPlain<to_epoch<kDay>>},
    {"UNIX_SECONDS", bigint, {timestamp}, kPlain<to_epoch<kSecond>>},
    {"UNIX_MILLIS", bigint, {timestamp}, kPlain<to_epoch<kMillisecond>>},
    {"UNIX_MICROS", bigint, {timestamp}, kPlain<to_epoch<1>>},
};

constexpr Alias kAliases[] = {
    {"DATE_PART", "EXTRACT"},
    {"DAYOFMONTH", "DAY"},
    {"TIMESTAMP_TRUNC", "DATE_TRUNC"},
    {"NOW", "CURRENT_TIMESTAMP"},
    {"LOCALTIMESTAMP", "CURRENT_TIMESTAMP"},
    {"LOCALTIME", "CURRENT_TIME"},
};

}  // namespace

Family time_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
