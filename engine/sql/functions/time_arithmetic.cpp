#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>

// The operators on times and intervals.

namespace millrace::sql {

namespace {

using enum TypeId;

/// Adds or subtracts.
class Shift {
 public:
  explicit Shift(const Expr& call)
      : type_(call.type.id()),
        adds_(call.is_call("+")),
        by_months_(type_ == timestamp && call.args[1]->type == month_interval),
        from_times_(call.args[1]->type == TypeId::time) {}

  Cell operator()(Cell left, Cell right) const {
    const int64_t a = left.integer();
    const int64_t b = right.integer();
    if (by_months_) return Cell::of_integer(add_months(a, adds_ ? b : checked_subtract(0, b, type_)));
    if (from_times_) return Cell::of_integer((a - b) / kNanosPerMicro);
    if (type_ == TypeId::time) {
      return Cell::of_integer(
          floor_mod(a + (b % kDay * (adds_ ? kNanosPerMicro : -kNanosPerMicro)), kDay * kNanosPerMicro));
    }
    const int64_t result = adds_ ? checked_add(a, b, type_) : checked_subtract(a, b, type_);
    // A date must stay within the range of timestamps.
    if (type_ == date) checked_multiply(result, kDay, date);
    return Cell::of_integer(result);
  }

 private:
  TypeId type_;
  bool adds_;
  bool by_months_;
  bool from_times_;
};

/// An interval times or over a number.
class Scale {
 public:
  explicit Scale(const Expr& call)
      : type_(call.type.id()), divides_(call.is_call("/")), by_real_(call.args[1]->type.is_real()) {}

  Cell operator()(Cell span, Cell factor) const {
    const int64_t count = span.integer();
    if (!by_real_) {
      return Cell::of_integer(divides_ ? checked_divide(count, factor.integer())
                                       : checked_multiply(count, factor.integer(), type_));
    }
    if (divides_ && factor.real() == 0) refuse("division by zero");
    const double result =
        std::round(divides_ ? static_cast<double>(count) / factor.real() : static_cast<double>(count) * factor.real());
    if (!(std::fabs(result) < 0x1p63)) refuse_overflow(type_);
    return Cell::of_integer(static_cast<int64_t>(result));
  }

 private:
  TypeId type_;
  bool divides_;
  bool by_real_;
};

/// TIMESTAMPDIFF: how many whole units lie between two times.
class Difference {
 public:
  explicit Difference(const Expr& call)
      : unit_(unit_of(*call.args[0])),
        length_(length_of(unit_) * (call.args[1]->type == TypeId::time ? kNanosPerMicro : 1)) {}

  Cell operator()(const Arguments& in) const {
    const int64_t from = in.integer(1);
    const int64_t to = in.integer(2);
    if (unit_ <= TimeUnit::week) return Cell::of_integer(checked_subtract(to, from) / length_);
    return Cell::of_integer((from <= to ? whole_months(from, to) : -whole_months(to, from)) / length_);
  }

 private:
  static int64_t whole_months(int64_t from, int64_t to) {
    const int64_t months = CivilDay::of(floor_div(to, kDay)).months() - CivilDay::of(floor_div(from, kDay)).months();
    return add_months(from, months) > to ? months - 1 : months;
  }

  TimeUnit unit_;
  int64_t length_;
};

bool is_interval(const Type& type) { return type == interval || type == month_interval; }
bool is_point(const Type& type) { return type == date || type == TypeId::time || type == timestamp; }

/// Whether it is whole days in every row.
bool is_whole_days(const Expr& span) {
  if (span.type == month_interval) return true;
  if (span.is_constant()) return span.value.cell().integer() % kDay == 0;
  if (span.is_call("*")) return span.args[1]->type.is_integer() && is_whole_days(*span.args[0]);
  return (span.is_call("+") || span.is_call("-")) && span.args[0]->type == interval && is_whole_days(*span.args[0]) &&
         (span.args.size() == 1 || is_whole_days(*span.args[1]));
}

ExprPtr make_shift(std::string_view name, const Type& type, Exprs args) {
  return folded(make_call(name, type, std::move(args), kernel<Shift>, kMayFail));
}

ExprPtr resolve_shift(std::string_view name, Exprs& args) {
  ExprPtr a = args[0];
  ExprPtr b = args[1];
  if (name == "+" && !is_point(a->type) && (is_point(b->type) || is_text_literal(*b))) std::swap(a, b);
  if (a->type == null && (is_interval(b->type) || is_point(b->type))) a = cast(a, b->type);
  if (b->type == null && (is_interval(a->type) || is_point(a->type)))
    b = cast(b, is_point(a->type) ? interval : a->type);
  if ((is_interval(a->type) && a->type == b->type) || (a->type == TypeId::time && b->type == interval) ||
      (a->type == date && b->type.is_integer())) {
    return make_shift(name, a->type, {a, b});
  }
  if (is_interval(b->type) && can_coerce(*a, timestamp)) {
    ExprPtr shifted = make_shift(name, timestamp, {coerce(a, timestamp), b});
    return a->type == date && is_whole_days(*b) ? cast(shifted, date) : shifted;
  }
  const auto may_be_point = [](const ExprPtr& arg) { return is_point(arg->type) || is_text_literal(*arg); };
  if (name != "-" || !may_be_point(a) || !may_be_point(b)) return nullptr;
  const Type type = unify(name, args);
  return is_point(type) ? make_shift(name, type == date ? bigint : interval, args) : nullptr;
}

ExprPtr resolve_scale(std::string_view name, Exprs& args) {
  const bool is_swapped = name == "*" && is_interval(args[1]->type);
  const ExprPtr& span = args[is_swapped ? 1 : 0];
  const ExprPtr& factor = args[is_swapped ? 0 : 1];
  if (!is_interval(span->type) || !can_coerce(*factor, float64)) return nullptr;
  return folded(make_call(name, span->type, {span, factor->type.is_integer() ? factor : coerce(factor, float64)},
                          kernel<Scale>, kMayFail));
}

ExprPtr resolve_add(std::string_view /*name*/, Exprs& args) {
  const TimeUnit unit = unit_of(*args[0]);
  if (!can_coerce(*args[1], bigint)) return nullptr;
  const ExprPtr step = constant(unit <= TimeUnit::week ? interval : month_interval, Cell::of_integer(length_of(unit)));
  const ExprPtr point = is_point(args[2]->type) ? args[2] : coerce(args[2], timestamp);
  const ExprPtr sum = call("+", {point, call("*", {step, coerce(args[1], bigint)})});
  return point->type == date && unit < TimeUnit::day ? cast(sum, timestamp) : sum;
}

ExprPtr resolve_difference(std::string_view name, Exprs& args) {
  const bool of_times = args[1]->type == TypeId::time || args[2]->type == TypeId::time;
  const Type type = of_times ? TypeId::time : timestamp;
  const ExprPtr unit = unit_constant(unit_of(*args[0], of_times ? TimeUnit::hour : TimeUnit::millennium));
  return make_call(name, bigint, {unit, coerce(args[1], type), coerce(args[2], type)}, kernel<Difference>, kMayFail);
}

constexpr Rule kRules[] = {
    {"+", 2, 2, resolve_shift, "a time or an interval, and an interval"},
    {"-", 2, 2, resolve_shift, "two times, or a time or an interval, and an interval"},
    {"*", 2, 2, resolve_scale, "an interval and a number"},
    {"/", 2, 2, resolve_scale, "an interval and a number"},
    {"TIMESTAMPADD", 3, 3, resolve_add, "a unit, an integer and a time"},
    {"TIMESTAMPDIFF", 3, 3, resolve_difference, "a unit and two times"},
};

}  // namespace

Family time_arithmetic_functions() { return {.rules = kRules}; }

}  // namespace millrace::sql
