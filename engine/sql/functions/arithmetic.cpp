#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

#include <algorithm>

// The operators on numbers.

namespace millrace::sql {

namespace {

enum class Operator : uint8_t { add, subtract, multiply, divide, remainder };

template <Operator kOperator>
Cell on_integers(Cell left, Cell right) {
  const int64_t a = left.integer();
  const int64_t b = right.integer();
  if constexpr (kOperator == Operator::add) return Cell::of_integer(checked_add(a, b));
  if constexpr (kOperator == Operator::subtract) return Cell::of_integer(checked_subtract(a, b));
  if constexpr (kOperator == Operator::multiply) return Cell::of_integer(checked_multiply(a, b));
  if constexpr (kOperator == Operator::divide) return Cell::of_integer(checked_divide(a, b));
  if (b == 0) refuse("division by zero");
  return Cell::of_integer(b == -1 ? 0 : a % b);
}

/// Where both numbers fit in 32 bits, two multiplications take the place of a division.
class RemainderByConstant {
 public:
  static bool suits(const Expr& call) {
    const Cell* const divisor = constant_argument(call, 1);
    return divisor != nullptr && divisor->low > 1 && divisor->low <= UINT32_MAX;
  }

  explicit RemainderByConstant(const Expr& call)
      : divisor_(call.args[1]->value.cell().integer()), inverse_((UINT64_MAX / static_cast<uint64_t>(divisor_)) + 1) {}

  Cell operator()(Cell dividend) const {
    if (dividend.low > UINT32_MAX) return Cell::of_integer(dividend.integer() % divisor_);
    const uint64_t fraction = inverse_ * dividend.low;
    return Cell::of_integer(static_cast<int64_t>((Int128{fraction} * static_cast<uint64_t>(divisor_)) >> 64));
  }

 private:
  int64_t divisor_;
  uint64_t inverse_;
};

template <Operator kOperator>
Cell on_reals(Cell left, Cell right) {
  const double a = left.real();
  const double b = right.real();
  if constexpr (kOperator == Operator::add) return Cell::of_real(a + b);
  if constexpr (kOperator == Operator::subtract) return Cell::of_real(a - b);
  if constexpr (kOperator == Operator::multiply) return Cell::of_real(a * b);
  if (b == 0) refuse("division by zero");
  return Cell::of_real(kOperator == Operator::divide ? a / b : std::fmod(a, b));
}

/// Either operand may be an integer.
template <Operator kOperator>
class OnDecimals {
 public:
  explicit OnDecimals(const Expr& call) : type_(call.type), left_(call, 0), right_(call, 1) {}

  Cell operator()(Cell left, Cell right) const {
    Int128 a = digits_of(left, left_.is_integer);
    Int128 b = digits_of(right, right_.is_integer);
    if constexpr (kOperator == Operator::multiply) return Cell::of_wide(checked(multiply_digits(a, b)));
    if (kOperator >= Operator::divide && b == 0) refuse("division by zero");
    if constexpr (kOperator == Operator::divide) {
      return Cell::of_wide(checked(divide_digits(a, left_.shift + type_.scale() - right_.shift, b)));
    }
    if (left_.shift != 0) a = checked(multiply_digits(a, power_of_ten(left_.shift)));
    if (right_.shift != 0) b = checked(multiply_digits(b, power_of_ten(right_.shift)));
    if constexpr (kOperator == Operator::remainder) return Cell::of_wide(a % b);
    const bool overflows = __builtin_add_overflow(a, kOperator == Operator::add ? b : -b, &a);
    if (overflows || !(fits_64_bits(a) || fits_digits(a, Decimal::kMaxDigits))) refuse_overflow(type_);
    return Cell::of_wide(a);
  }

 private:
  struct Operand {
    Operand(const Expr& call, size_t position)
        : is_integer(call.args[position]->type.is_integer()),
          shift(call.type.scale() - call.args[position]->type.scale()) {}

    bool is_integer;
    /// From its scale to the result's.
    int shift;
  };

  Int128 checked(std::optional<Int128> digits) const {
    if (!digits) refuse_overflow(type_);
    return *digits;
  }

  const Type& type_;
  Operand left_;
  Operand right_;
};

template <Operator kOperator>
std::unique_ptr<Kernel> arithmetic_kernel(const Expr& call) {
  if (call.type.is_real()) return kPlain<on_reals<kOperator>>(call);
  if (!call.type.is_integer()) return kernel<OnDecimals<kOperator>>(call);
  if (kOperator == Operator::remainder && RemainderByConstant::suits(call)) return kernel<RemainderByConstant>(call);
  return kPlain<on_integers<kOperator>>(call);
}

struct Precision {
  int whole;
  int scale;
};

Precision decimal_result(Operator op, const Type& a, const Type& b) {
  constexpr int kLeastQuotientScale = 6;
  const int whole_a = a.digits() - a.scale();
  const int whole_b = b.digits() - b.scale();
  if (op == Operator::multiply) return {whole_a + whole_b, a.scale() + b.scale()};
  if (op == Operator::remainder) return {std::min(whole_a, whole_b), std::max(a.scale(), b.scale())};
  if (op != Operator::divide) return {std::max(whole_a, whole_b) + 1, std::max(a.scale(), b.scale())};
  const int whole = whole_a + b.scale();
  const int wanted = std::min(a.scale() + b.digits() + 1, Decimal::kMaxDigits - whole);
  return {whole, std::max({wanted, kLeastQuotientScale, a.scale()})};
}

bool is_safe_divisor(const Expr& divisor) {
  const Cell& cell = divisor.value.cell();
  return divisor.is_constant() && (divisor.type.is_real() ? cell.real() > 0 : cell.integer() > 0);
}

template <Operator kOperator>
ExprPtr resolve_operator(std::string_view name, Exprs& args) {
  if (!args[0]->type.is_number() && !args[1]->type.is_number() &&
      (args[0]->type != TypeId::null || args[1]->type != TypeId::null)) {
    return nullptr;
  }
  for (ExprPtr& arg : args) {
    arg = literal_as_number(arg);
    if (arg->type == TypeId::null) arg = cast(arg, TypeId::integer);
    if (!arg->type.is_number()) return nullptr;
  }
  const Type a = args[0]->type;
  const Type b = args[1]->type;
  Type type = TypeId::bigint;
  bool is_safe = kOperator >= Operator::divide && is_safe_divisor(*args[1]);
  if (a.is_real() || b.is_real()) {
    type = TypeId::float64;
    args = {cast(args[0], type), cast(args[1], type)};
    is_safe = is_safe || kOperator < Operator::divide;
  } else if (a.is_integer() && b.is_integer()) {
    is_safe = is_safe || (kOperator < Operator::divide && a != TypeId::bigint && b != TypeId::bigint);
  } else {
    const auto [whole, scale] = decimal_result(kOperator, as_decimal(a), as_decimal(b));
    if (scale > Decimal::kMaxDigits) {
      throw GraphError("this product would have more than 38 digits after the point; ROUND or CAST a factor");
    }
    type = Type::decimal(std::min(whole + scale, Decimal::kMaxDigits), scale);
    is_safe = kOperator < Operator::divide && whole + scale <= Decimal::kMaxDigits;
  }
  return make_call(name, type, args, arithmetic_kernel<kOperator>, is_safe ? kNeverFails : kMayFail);
}

Cell negate_integer(Cell value) { return Cell::of_integer(checked_subtract(0, value.integer())); }
Cell negate_decimal(Cell value) { return Cell::of_wide(-value.wide()); }
Cell negate_real(Cell value) { return Cell::of_real(-value.real()); }

ExprPtr resolve_sign(std::string_view name, Exprs& args) {
  args[0] = literal_as_number(args[0]);
  const Type& type = args[0]->type;
  if (!type.is_number() && type != TypeId::null && type != TypeId::interval && type != TypeId::month_interval)
    return nullptr;
  if (name == "+" || type == TypeId::null) return args[0];
  if (type.is_real()) return folded(make_call(name, type, args, kPlain<negate_real>, kNeverFails));
  if (type.id() == TypeId::decimal) return folded(make_call(name, type, args, kPlain<negate_decimal>, kNeverFails));
  return folded(make_call(name, type.is_integer() ? TypeId::bigint : type, args, kPlain<negate_integer>, kMayFail));
}

constexpr Rule kRules[] = {
    {"+", 2, 2, resolve_operator<Operator::add>, "two numbers"},
    {"-", 2, 2, resolve_operator<Operator::subtract>, "two numbers"},
    {"*", 2, 2, resolve_operator<Operator::multiply>, "two numbers"},
    {"/", 2, 2, resolve_operator<Operator::divide>, "two numbers"},
    {"MOD", 2, 2, resolve_operator<Operator::remainder>, "two numbers"},
    {"+", 1, 1, resolve_sign, "one number"},
    {"-", 1, 1, resolve_sign, "one number"},
};

}  // namespace

Family arithmetic_functions() { return {.rules = kRules}; }

}  // namespace millrace::sql
