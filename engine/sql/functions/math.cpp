#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

#include <algorithm>
#include <numbers>
#include <random>

namespace millrace::sql {

namespace {

using enum TypeId;

struct RealFunction {
  std::string_view name;
  double (*compute)(double);
};

constexpr RealFunction kRealFunctions[] = {
    {"SQRT", [](double x) { return std::sqrt(x); }},
    {"CBRT", [](double x) { return std::cbrt(x); }},
    {"EXP", [](double x) { return std::exp(x); }},
    {"LN", [](double x) { return std::log(x); }},
    {"LOG", [](double x) { return std::log(x); }},
    {"LOG2", [](double x) { return std::log2(x); }},
    {"LOG10", [](double x) { return std::log10(x); }},
    {"SIN", [](double x) { return std::sin(x); }},
    {"COS", [](double x) { return std::cos(x); }},
    {"TAN", [](double x) { return std::tan(x); }},
    {"COT", [](double x) { return 1 / std::tan(x); }},
    {"ASIN", [](double x) { return std::asin(x); }},
    {"ACOS", [](double x) { return std::acos(x); }},
    {"ATAN", [](double x) { return std::atan(x); }},
    {"SINH", [](double x) { return std::sinh(x); }},
    {"COSH", [](double x) { return std::cosh(x); }},
    {"TANH", [](double x) { return std::tanh(x); }},
    {"DEGREES", [](double x) { return x * (180 / std::numbers::pi); }},
    {"RADIANS", [](double x) { return x * (std::numbers::pi / 180); }},
};

const RealFunction& real_function(std::string_view name) {
  return *std::find_if(std::begin(kRealFunctions), std::end(kRealFunctions),
                       [&](const RealFunction& function) { return function.name == name; });
}

class OfReal {
 public:
  explicit OfReal(const Expr& call) : compute_(real_function(call.function->name).compute) {}
  Cell operator()(Cell x) const { return Cell::of_real(compute_(x.real())); }

 private:
  double (*compute_)(double);
};

Cell power(Cell a, Cell b) { return Cell::of_real(std::pow(a.real(), b.real())); }
Cell angle(Cell y, Cell x) { return Cell::of_real(std::atan2(y.real(), x.real())); }
Cell logarithm(Cell base, Cell x) { return Cell::of_real(std::log2(x.real()) / std::log2(base.real())); }
Cell is_nan(Cell x) { return boolean_cell(std::isnan(x.real())); }
Cell is_infinite(Cell x) { return boolean_cell(std::isinf(x.real())); }

Cell bit_and(Cell a, Cell b) { return {a.low & b.low, 0}; }
Cell bit_or(Cell a, Cell b) { return {a.low | b.low, 0}; }
Cell bit_xor(Cell a, Cell b) { return {a.low ^ b.low, 0}; }
Cell bit_not(Cell a) { return {~a.low, 0}; }

Cell absolute(const Arguments& in) {
  if (in.call.type.is_real()) return Cell::of_real(std::fabs(in[0].real()));
  if (in.call.type.is_integer())
    return in.integer(0) < 0 ? Cell::of_integer(checked_subtract(0, in.integer(0))) : in[0];
  return in[0].wide() < 0 ? Cell::of_wide(-in[0].wide()) : in[0];
}

Cell sign(const Arguments& in) {
  const Cell zero{};
  if (!in.call.type.is_real()) return Cell::of_integer(compare(in.type(0), in[0], zero));
  return std::isnan(in[0].real()) ? in[0] : Cell::of_real(compare_reals(in[0].real(), 0));
}

/// ROUND, TRUNCATE, FLOOR and CEIL.
class Round {
 public:
  explicit Round(const Expr& call)
      : rounding_(call.is_call("ROUND")   ? Rounding::nearest
                  : call.is_call("FLOOR") ? Rounding::down
                  : call.is_call("CEIL")  ? Rounding::up
                                          : Rounding::toward_zero),
        type_(call.type),
        given_scale_(call.args[0]->type.scale()) {}

  Cell operator()(const Arguments& in) const {
    constexpr int64_t kMostPlaces = 400;
    const int64_t places = std::clamp(in.integer_or(1, 0), -kMostPlaces, kMostPlaces);
    return type_.is_real() ? Cell::of_real(round_real(in[0].real(), places)) : round_exact(in[0], places);
  }

 private:
  double whole(double x) const {
    if (rounding_ == Rounding::nearest) return std::round(x);
    return rounding_ == Rounding::down ? std::floor(x) : rounding_ == Rounding::up ? std::ceil(x) : std::trunc(x);
  }

  double round_real(double x, int64_t places) const {
    if (places == 0 || !std::isfinite(x)) return whole(x);
    const double factor = std::pow(10.0, static_cast<double>(std::abs(places)));
    if (places < 0) return std::isinf(factor) ? 0 : whole(x / factor) * factor;
    // A number this large has no digits there.
    return std::fabs(x * factor) < 0x1p53 ? whole(x * factor) / factor : x;
  }

  Cell round_exact(Cell cell, int64_t places) const {
    places = std::min<int64_t>(places, given_scale_);
    const Int128 rounded = *shift_digits(digits_of(cell, type_.is_integer()), places - given_scale_, rounding_);
    const auto result = shift_digits(rounded, type_.scale() - places);
    if (!result || (type_.is_integer() && !fits_64_bits(*result))) refuse_overflow(type_);
    return type_.is_integer() ? Cell::of_integer(static_cast<int64_t>(*result)) : Cell::of_wide(*result);
  }

  Rounding rounding_;
  const Type& type_;
  int given_scale_;
};

class Random {
 public:
  Cell operator()(const Arguments& in) {
    if (in.call.type.is_real()) return Cell::of_real(static_cast<double>(engine_() >> 11) * 0x1p-53);
    if (in.call.type == varchar) return uuid(in.arena);
    if (in.integer(0) <= 0) refuse("the bound must be positive");
    return Cell::of_integer(static_cast<int64_t>((Int128{engine_()} * in.integer(0)) >> 64));
  }

 private:
  static std::mt19937_64 seeded() {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }

  Cell uuid(StringArena& arena) {
    constexpr std::string_view kForm = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
    constexpr std::string_view kDigits = "0123456789abcdef";
    char* const text = arena.allocate(kForm.size());
    for (size_t i = 0; i < kForm.size(); ++i) {
      text[i] = kForm[i] == 'x' ? kDigits[engine_() % 16] : kForm[i] == 'y' ? kDigits[8 + (engine_() % 4)] : kForm[i];
    }
    return Cell::of_text({text, kForm.size()});
  }

  std::mt19937_64 engine_ = seeded();
};

ExprPtr resolve_real(std::string_view name, Exprs& args) {
  if (!can_coerce(*args[0], float64)) return nullptr;
  return make_call(name, float64, {coerce(args[0], float64)}, kernel<OfReal>, kNeverFails);
}

/// Converts the argument as arithmetic would, and gives the type of a result like it. NULL's if it is no number.
Type take_number(ExprPtr& arg) {
  arg = arg->type == null ? cast(arg, bigint) : literal_as_number(arg);
  return arg->type.is_integer() ? bigint : arg->type.is_real() ? float64 : arg->type.is_number() ? arg->type : null;
}

ExprPtr resolve_absolute(std::string_view name, Exprs& args) {
  const Type type = take_number(args[0]);
  if (type == null) return nullptr;
  if (name == "SIGN") return make_call(name, type.is_real() ? float64 : bigint, args, kPlain<sign>, kNeverFails);
  return make_call(name, type, args, kPlain<absolute>, args[0]->type == bigint ? kMayFail : kNeverFails);
}

ExprPtr resolve_round(std::string_view name, Exprs& args) {
  Type type = take_number(args[0]);
  if (type == null || (args.size() == 2 && !can_coerce(*args[1], bigint))) return nullptr;
  int64_t places = 0;
  if (args.size() == 2) {
    args[1] = coerce(args[1], bigint);
    places = args[1]->is_constant() ? args[1]->value.cell().integer() : type.scale();
  }
  if (type.id() == decimal) {
    const auto scale = static_cast<int>(std::clamp<int64_t>(places, 0, type.scale()));
    type = Type::decimal(std::min(type.digits() - type.scale() + scale + 1, Decimal::kMaxDigits), scale);
  }
  return make_call(name, type, args, kernel<Round>, type.is_real() || args.size() == 1 ? kNeverFails : kMayFail);
}

ExprPtr resolve_constant(std::string_view name, Exprs& /*args*/) {
  return constant(float64, Cell::of_real(name == "PI" ? std::numbers::pi : std::numbers::e));
}

constexpr Rule kOtherRules[] = {
    {"ABS", 1, 1, resolve_absolute, "a number"},
    {"SIGN", 1, 1, resolve_absolute, "a number"},
    {"FLOOR", 1, 1, resolve_round, "a number"},
    {"CEIL", 1, 1, resolve_round, "a number"},
    {"ROUND", 1, 2, resolve_round, "a number, and perhaps how many places to keep"},
    {"TRUNCATE", 1, 2, resolve_round, "a number, and perhaps how many places to keep"},
    {"PI", 0, 0, resolve_constant, "nothing"},
    {"E", 0, 0, resolve_constant, "nothing"},
};

constexpr auto kRules = [] {
  std::array<Rule, std::size(kOtherRules) + std::size(kRealFunctions)> rules{};
  auto* next = std::copy(std::begin(kOtherRules), std::end(kOtherRules), rules.data());
  for (const RealFunction& function : kRealFunctions) *next++ = {function.name, 1, 1, resolve_real, "a number"};
  return rules;
}();

constexpr Signature kSignatures[] = {
    {"POWER", float64, {float64, float64}, kPlain<power>},
    {"ATAN2", float64, {float64, float64}, kPlain<angle>},
    {"LOG", float64, {float64, float64}, kPlain<logarithm>},
    {"IS_NAN", boolean, {float64}, kPlain<is_nan>},
    {"IS_INF", boolean, {float64}, kPlain<is_infinite>},
    {"BITAND", bigint, {bigint, bigint}, kPlain<bit_and>},
    {"BITOR", bigint, {bigint, bigint}, kPlain<bit_or>},
    {"BITXOR", bigint, {bigint, bigint}, kPlain<bit_xor>},
    {"BITNOT", bigint, {bigint}, kPlain<bit_not>},
    {"RAND", float64, {}, kernel<Random>, kVolatile},
    {"RAND_INTEGER", bigint, {bigint}, kernel<Random>, kVolatile},
    {"UUID", varchar, {}, kernel<Random>, kVolatile},
};

constexpr Alias kAliases[] = {{"CEILING", "CEIL"}, {"TRUNC", "TRUNCATE"}, {"POW", "POWER"}, {"RANDOM", "RAND"}};

}  // namespace

Family math_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
