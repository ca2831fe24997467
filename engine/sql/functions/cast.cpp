#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>
#include <millrace/engine/sql/functions/cell_text.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

#include <algorithm>
#include <charconv>
#include <limits>

namespace millrace::sql {

namespace {

enum class Step : uint8_t {
  impossible,
  keep,
  to_text,
  from_text,
  to_boolean,
  exact_to_exact,
  exact_to_real,
  real_to_exact,
  real_to_real,
  date_to_timestamp,
  timestamp_to_date,
  timestamp_to_time,
  nested,
};

Step step_between(const Type& from, const Type& to) {
  using enum TypeId;
  if (has_same_cells(from, to)) return Step::keep;
  if (to == varchar) return Step::to_text;
  if (from == varchar) return to == null || to.storage() == Storage::items ? Step::impossible : Step::from_text;
  if (from.is_number() && to == boolean) return Step::to_boolean;
  if (from.is_real() && to.is_number()) return to.is_real() ? Step::real_to_real : Step::real_to_exact;
  if ((from.is_number() || from == boolean) && to.is_number())
    return to.is_real() ? Step::exact_to_real : Step::exact_to_exact;
  if (from == date && to == timestamp) return Step::date_to_timestamp;
  if (from == timestamp && to == date) return Step::timestamp_to_date;
  if (from == timestamp && to == time) return Step::timestamp_to_time;
  const auto converts = [](const Column& a, const Column& b) {
    return step_between(a.type, b.type) != Step::impossible;
  };
  const bool is_alike = from.id() == to.id() && std::equal(from.parts().begin(), from.parts().end(), to.parts().begin(),
                                                           to.parts().end(), converts);
  return is_alike ? Step::nested : Step::impossible;
}

bool always_succeeds(const Type& from, const Type& to) {
  switch (step_between(from, to)) {
    case Step::exact_to_exact:
      return as_decimal(from).digits() - from.scale() + (to.is_integer() || to.scale() < from.scale() ? 1 : 0) <=
             as_decimal(to).digits() - to.scale();
    case Step::from_text:
    case Step::real_to_exact:
    case Step::real_to_real:
    case Step::date_to_timestamp:
    case Step::nested:
      return false;
    default:
      return true;
  }
}

std::string_view without_spaces(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

Cell integer_or_null(std::optional<int64_t> value) { return value ? Cell::of_integer(*value) : Cell::null(); }

/// Converts values other than NULL, and gives NULL for those that it cannot.
class Converter {
 public:
  Converter(const Type& from, const Type& to)
      : from_(from), to_(to), step_(step_between(from, to)), from_integer_(from.storage() == Storage::integer) {
    if (step_ == Step::to_text) text_.emplace(from);
    if (to.id() == TypeId::decimal) {
      greatest_ = power_of_ten(to.digits()) - 1;
      least_ = -greatest_;
    } else if (to.is_integer()) {
      greatest_ = to == TypeId::tinyint    ? INT8_MAX
                  : to == TypeId::smallint ? INT16_MAX
                  : to == TypeId::integer  ? INT32_MAX
                                           : INT64_MAX;
      least_ = -greatest_ - 1;
    }
    if (step_ != Step::nested) return;
    for (size_t i = 0; i < from.parts().size(); ++i) parts_.emplace_back(from.parts()[i].type, to.parts()[i].type);
  }

  Cell convert(Cell cell, const Arguments& room) const {
    switch (step_) {
      case Step::to_text:
        text_->write(cell, room.scratch());
        return room.keep(room.buffer.view());
      case Step::from_text:
        return parse(without_spaces(cell.text()));
      case Step::to_boolean:
        return boolean_cell(compare(from_, cell, Cell{}) != 0);
      case Step::exact_to_exact:
        return exact(digits_of(cell, from_integer_), from_.scale());
      case Step::exact_to_real:
        return real(from_integer_ ? static_cast<double>(cell.integer()) : decimal_to_real(cell.wide(), from_.scale()));
      case Step::real_to_exact:
        return exact_from_real(cell.real());
      case Step::real_to_real:
        return real(cell.real());
      case Step::date_to_timestamp:
        return fits_64_bits(Int128{cell.integer()} * kDay) ? Cell::of_integer(cell.integer() * kDay) : Cell::null();
      case Step::timestamp_to_date:
        return Cell::of_integer(floor_div(cell.integer(), kDay));
      case Step::timestamp_to_time:
        return Cell::of_integer(floor_mod(cell.integer(), kDay) * kNanosPerMicro);
      case Step::nested:
        return convert_items(cell.items(), room);
      default:
        return cell;
    }
  }

  [[noreturn]] void explain(Cell cell) const {
    Encoder text;
    CellText(from_).write(cell, text);
    const bool is_time = to_ == TypeId::date || to_ == TypeId::timestamp;
    if (step_ == Step::from_text) {
      refuse_text(text.view(),
                  "is not a valid " + to_string(to_) + (is_time ? "; TO_TIMESTAMP reads other forms" : ""));
    }
    refuse_text(text.view(),
                (step_ == Step::nested ? "cannot be converted to " : "is out of range for ") + to_string(to_));
  }

 private:
  Cell exact(Int128 digits, int64_t scale) const {
    if (scale != to_.scale()) {
      const auto shifted =
          shift_digits(digits, to_.scale() - scale, to_.is_integer() ? Rounding::toward_zero : Rounding::nearest);
      if (!shifted) return Cell::null();
      digits = *shifted;
    }
    if (digits < least_ || digits > greatest_) return Cell::null();
    return to_.is_integer() ? Cell::of_integer(static_cast<int64_t>(digits)) : Cell::of_wide(digits);
  }

  Cell exact_from_text(std::string_view text) const {
    const auto number = parse_decimal(text);
    return number ? exact(number->unscaled, number->scale) : Cell::null();
  }

  Cell exact_from_real(double value) const {
    if (to_.is_integer())
      return value >= -0x1p63 && value < 0x1p63 ? exact(static_cast<int64_t>(value), 0) : Cell::null();
    // No two numbers of 15 digits share a double, so one that gives this double is what its text would say.
    if (from_ == TypeId::float64 && to_.scale() <= 15) {
      const auto unit = static_cast<double>(static_cast<int64_t>(power_of_ten(to_.scale())));
      const double scaled = value * unit;
      const auto digits = std::abs(scaled) < 1e15 ? static_cast<int64_t>(scaled + std::copysign(0.5, scaled)) : 0;
      if (static_cast<double>(digits) / unit == value) return exact(digits, to_.scale());
    }
    // By way of its shortest text, so that 0.1 stays 0.1.
    std::array<char, 32> text{};
    char* const first = text.data();
    constexpr auto kForm = std::chars_format::scientific;
    const char* const end = from_ == TypeId::float32
                                ? std::to_chars(first, first + text.size(), static_cast<float>(value), kForm).ptr
                                : std::to_chars(first, first + text.size(), value, kForm).ptr;
    return exact_from_text({first, end});
  }

  Cell real(double value) const {
    if (to_.id() == TypeId::float64) return Cell::of_real(value);
    const auto narrow = static_cast<float>(value);
    return std::isinf(narrow) && !std::isinf(value) ? Cell::null() : Cell::of_real(narrow);
  }

  Cell parse(std::string_view text) const {
    switch (to_.id()) {
      case TypeId::boolean:
        return integer_or_null(try_parse_boolean(text));
      case TypeId::decimal:
        return exact_from_text(text);
      case TypeId::float32:
      case TypeId::float64: {
        const auto value = try_parse_real(text);
        return value ? real(*value) : Cell::null();
      }
      case TypeId::date:
      case TypeId::timestamp: {
        const auto moment = try_parse_moment(text);
        if (!moment) return Cell::null();
        return integer_or_null(moment->ticks(to_.id() == TypeId::date ? kDay * kNanosPerMicro : kNanosPerMicro));
      }
      case TypeId::time:
        return integer_or_null(try_parse_time_of_day(text));
      case TypeId::interval:
        return integer_or_null(try_parse_interval(text));
      case TypeId::month_interval:
        return integer_or_null(try_parse_month_interval(text));
      default: {
        const auto value = try_parse_integer(text);
        return value ? exact(*value, 0) : Cell::null();
      }
    }
  }

  Cell convert_items(std::span<const Cell> items, const Arguments& room) const {
    const std::span<Cell> converted = allocate_cells(items.size(), room.arena);
    for (size_t i = 0; i < items.size(); ++i) {
      converted[i] = items[i].is_null() ? items[i] : parts_[i % parts_.size()].convert(items[i], room);
      if (converted[i].is_null() && !items[i].is_null()) return Cell::null();
    }
    return Cell::of_items(converted);
  }

  const Type& from_;
  const Type& to_;
  Step step_;
  bool from_integer_;
  Int128 least_ = 0;
  Int128 greatest_ = 0;
  std::optional<CellText> text_;
  std::vector<Converter> parts_;
};

class Cast {
 public:
  explicit Cast(const Expr& call) : converter_(call.args[0]->type, call.type), must_succeed_(call.is_call("CAST")) {}

  Cell operator()(const Arguments& in) const {
    const Cell result = converter_.convert(in[0], in);
    if (result.is_null() && must_succeed_) converter_.explain(in[0]);
    return result;
  }

 private:
  Converter converter_;
  bool must_succeed_;
};

Cell integer_to_double(Cell value) { return Cell::of_real(static_cast<double>(value.integer())); }

ExprPtr make_cast(std::string_view name, const ExprPtr& value, const Type& type) {
  const Type& from = value->type;
  if (from == type) return value;
  const Step step = step_between(from, type);
  if (step == Step::impossible) {
    const bool is_epoch =
        (from.is_number() && type == TypeId::timestamp) || (from == TypeId::timestamp && type.is_number());
    throw GraphError("cannot convert " + to_string(from) + " to " + to_string(type) +
                     (is_epoch ? "; functions such as TIMESTAMP_SECONDS and UNIX_MILLIS say which unit is meant" : ""));
  }
  if (value->is_constant() && step == Step::keep)
    return std::make_shared<const Expr>(Expr{.type = type, .value = value->value});
  const KernelMaker maker = from.is_integer() && type == TypeId::float64 ? kPlain<integer_to_double> : kernel<Cast>;
  return folded(
      make_call(name, type, {value}, maker, name != "CAST" || always_succeeds(from, type) ? kNeverFails : kMayFail));
}

}  // namespace

ExprPtr cast(const ExprPtr& value, const Type& type) { return make_cast("CAST", value, type); }
ExprPtr try_cast(const ExprPtr& value, const Type& type) { return make_cast("TRY_CAST", value, type); }

}  // namespace millrace::sql
