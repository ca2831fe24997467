#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/bind/literals.hpp>
#include <millrace/engine/sql/bind/names.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/syntax/lexer.hpp>
#include <millrace/engine/sql/syntax/units.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace millrace::sql::bind {

namespace {

using syntax::Unit;

template <class Number, class... Base>
std::optional<Number> parse_all(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

ExprPtr number(const std::string& text) {
  if (const auto whole = parse_all<int64_t>(text)) {
    return constant(*whole == static_cast<int32_t>(*whole) ? TypeId::integer : TypeId::bigint,
                    Cell::of_integer(*whole));
  }
  const auto exact = text.find_first_of("Ee") == std::string::npos ? parse_decimal(text) : std::nullopt;
  if (exact && exact->scale >= 0 && exact->scale <= Decimal::kMaxDigits) {
    int digits = std::max(1, exact->scale);
    while (digits < Decimal::kMaxDigits && exact->unscaled / power_of_ten(digits) != 0) ++digits;
    return constant(Type::decimal(digits, exact->scale), Cell::of_wide(exact->unscaled));
  }
  if (const auto real = parse_all<double>(text)) return constant(TypeId::float64, Cell::of_real(*real));
  throw GraphError(in_quotes(text) + " is not a number that a DOUBLE can hold");
}

ExprPtr bytes(std::string_view hex) {
  std::string value;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    const auto byte = hex.size() < 2 ? std::nullopt : parse_all<uint8_t>(hex.substr(0, 2), 16);
    if (!byte) throw GraphError("bytes are written as pairs of hexadecimal digits, such as x'0AFF'");
    value += static_cast<char>(*byte);
  }
  return constant(TypeId::varbinary, Cell::of_text(value));
}

/// Adds up the parts of an INTERVAL's text.
class IntervalReader {
 public:
  explicit IntervalReader(std::string_view text) : whole_(text), rest_(text) {}

  /// Such as '1 02:30' from DAY to MINUTE. A sign is that of the whole.
  ExprPtr fields(const Unit* first, const Unit* last) {
    const int sign = take_sign();
    for (const Unit* unit = first; unit <= last; ++unit) {
      if (unit != first && !accept(unit->counts_months ? '-' : unit->name == "HOUR" ? ' ' : ':')) refuse();
      const Int128 part = amount(take("0123456789."), *unit);
      if (unit != first && part >= (unit - 1)->size) refuse();
      add(sign * part, *unit);
    }
    return result();
  }

  /// Such as '1 hour 30 minutes'.
  ExprPtr words() {
    do {
      const int sign = take_sign();
      const std::string_view digits = take("0123456789.");
      take(" ");
      const std::string_view word = rest_.substr(0, rest_.find(' '));
      const Unit* const unit = syntax::find_unit(syntax::upper_case(word));
      if (unit == nullptr) refuse();
      add(sign * amount(digits, *unit), *unit);
      rest_.remove_prefix(word.size());
      take(" ");
    } while (!rest_.empty());
    return result();
  }

 private:
  [[noreturn]] void refuse() const {
    throw GraphError(in_quotes(whole_) +
                     " is no such interval; write INTERVAL '90' MINUTE, '1:30' HOUR TO MINUTE or '1 hour 30 minutes'");
  }
  [[noreturn]] void refuse_size() const { throw GraphError("the interval " + in_quotes(whole_) + " is too long"); }

  bool accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  std::string_view take(std::string_view characters) {
    const std::string_view run = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(run.size());
    return run;
  }
  int take_sign() {
    take(" ");
    return !accept('+') && accept('-') ? -1 : 1;
  }

  Int128 amount(std::string_view digits, const Unit& unit) const {
    const auto count = parse_decimal(digits);
    if (!count || count->scale < 0 || count->scale > Decimal::kMaxDigits) refuse();
    if (count->unscaled > INT64_MAX) refuse_size();
    const Int128 scaled = count->unscaled * unit.size;
    if (scaled % power_of_ten(count->scale) != 0) {
      throw GraphError(
          fmt::format("an interval is a whole number of {}", unit.counts_months ? "months" : "microseconds"));
    }
    return scaled / power_of_ten(count->scale);
  }

  void add(Int128 part, const Unit& unit) {
    if (counts_months_.value_or(unit.counts_months) != unit.counts_months) {
      throw GraphError("an interval has years and months, or days and less; add one of each kind");
    }
    counts_months_ = unit.counts_months;
    total_ += part;
    const int64_t limit = unit.counts_months ? INT32_MAX : INT64_MAX;
    if (total_ > limit || total_ < -limit) refuse_size();
  }

  ExprPtr result() {
    take(" ");
    if (!rest_.empty()) refuse();
    return constant(*counts_months_ ? TypeId::month_interval : TypeId::interval,
                    Cell::of_integer(static_cast<int64_t>(total_)));
  }

  std::string_view whole_;
  std::string_view rest_;
  std::optional<bool> counts_months_;
  Int128 total_ = 0;
};

ExprPtr interval(const syntax::Term& term) {
  IntervalReader reader(term.args.empty() ? std::string_view(term.text) : "1");
  if (term.path.empty()) return reader.words();
  return reader.fields(syntax::find_unit(term.path.front().text), syntax::find_unit(term.path.back().text));
}

}  // namespace

ExprPtr literal(const syntax::Term& term) {
  using Kind = syntax::Term::Kind;
  switch (term.kind) {
    case Kind::boolean:
      return boolean_constant(term.text == "TRUE");
    case Kind::number:
      return number(term.text);
    case Kind::string:
      return text_constant(term.text);
    case Kind::bytes:
      return bytes(term.text);
    case Kind::typed:
      return fold(cast(text_constant(term.text), term.type), "a literal");
    case Kind::interval:
      return interval(term);
    default:
      return null_constant();
  }
}

ExprPtr fold(const ExprPtr& expr, std::string_view what) {
  if (expr->is_constant()) return expr;
  if (!uses_only(*expr, {}) || !is_deterministic(*expr)) throw GraphError(fmt::format("{} must be a constant", what));
  return constant(expr->type, evaluate_constant(expr).cell());
}

}  // namespace millrace::sql::bind
