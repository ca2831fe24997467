#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>
#include <millrace/engine/sql/expr/advice.hpp>
#include <millrace/engine/sql/expr/coercion.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql {

namespace {

int whole_digits(const Type& decimal) { return decimal.digits() - decimal.scale(); }

bool all_parts(const Type& from, const Type& to, bool (*holds)(const Type&, const Type&)) {
  return from.id() == to.id() &&
         std::equal(from.parts().begin(), from.parts().end(), to.parts().begin(), to.parts().end(),
                    [&](const Column& a, const Column& b) { return holds(a.type, b.type); });
}

bool is_assignable(const Type& from, const Type& to) {
  if (from == TypeId::null) return true;
  if (from.is_number() && to.is_number()) return !to.is_integer() || (!from.is_real() && from.scale() == 0);
  return (from == TypeId::date && to == TypeId::timestamp) || all_parts(from, to, is_assignable);
}

Type common_number(const Type& a, const Type& b) {
  if (a.is_real() || b.is_real()) return TypeId::float64;
  if (a.is_integer() && b.is_integer()) return std::max(a.id(), b.id());
  const int scale = std::max(a.scale(), b.scale());
  const int whole = std::max(whole_digits(as_decimal(a)), whole_digits(as_decimal(b)));
  return Type::decimal(std::min(whole + scale, Decimal::kMaxDigits), scale);
}

std::optional<Type> common_nested(const Type& a, const Type& b) {
  if (a.id() != b.id() || a.parts().size() != b.parts().size()) return std::nullopt;
  Columns parts = a.parts();
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto part = common_type(parts[i].type, b.parts()[i].type);
    if (!part) return std::nullopt;
    parts[i].type = *part;
  }
  if (a.id() == TypeId::row) return Type::row(std::move(parts));
  return a.id() == TypeId::map ? Type::map(parts[0].type, parts[1].type) : Type::array(parts[0].type);
}

/// A text literal that stands among values of type `others`, in a type that loses nothing of it.
ExprPtr literal_among(const ExprPtr& literal, const Type& others) {
  if (others.is_number()) return literal_as_number(literal);
  if (others == TypeId::date && !literal->value.cell().is_null()) {
    const auto moment = try_parse_moment(literal->value.cell().text());
    if (moment && (moment->seconds % 86'400 != 0 || moment->nanos != 0)) return coerce(literal, TypeId::timestamp);
  }
  return can_coerce(*literal, others) ? coerce(literal, others) : literal;
}

Type meet(std::string_view user, const Type& a, const Type& b) {
  if (const auto type = common_type(a, b)) return *type;
  const bool has_text = a == TypeId::varchar || b == TypeId::varchar;
  throw GraphError(fmt::format("{} cannot mix {} with {}; CAST one of them{}", user, to_string(a), to_string(b),
                               has_text ? kAdviceOnText : ""));
}

}  // namespace

Type as_decimal(const Type& exact) {
  constexpr std::array kDigits{3, 5, 10, 19};
  if (!exact.is_integer()) return exact;
  return Type::decimal(kDigits.at(static_cast<size_t>(exact.id()) - static_cast<size_t>(TypeId::tinyint)), 0);
}

bool has_same_cells(const Type& from, const Type& to) {
  if (from == TypeId::null) return true;
  if ((from.is_integer() && to.is_integer()) || (from.is_real() && to.is_real())) return from.id() <= to.id();
  if (from.storage() == Storage::text) return to.storage() == Storage::text;
  return from.scale() == to.scale() && from.digits() <= to.digits() && all_parts(from, to, has_same_cells);
}

bool can_coerce(const Expr& value, const Type& type) {
  return is_assignable(value.type, type) ||
         (is_text_literal(value) && type != TypeId::null && type.storage() != Storage::items);
}

std::optional<Type> common_type(const Type& a, const Type& b) {
  if (a == b || b == TypeId::null) return a;
  if (a == TypeId::null) return b;
  if (a.is_number() && b.is_number()) return common_number(a, b);
  if (a.storage() == Storage::items) return common_nested(a, b);
  if (is_assignable(a, b)) return b;
  if (is_assignable(b, a)) return a;
  return std::nullopt;
}

ExprPtr coerce(const ExprPtr& value, const Type& type) {
  if (!can_coerce(*value, type)) {
    throw GraphError(fmt::format("{} is needed here, and {} is {}; convert it with CAST", to_string(type),
                                 to_string(*value), to_string(value->type)));
  }
  ExprPtr converted = cast(value, type);
  if (!is_text_literal(*value) || converted->is_constant()) return converted;
  throw GraphError(fmt::format("{} is not a valid {}", to_string(*value), to_string(type)));
}

ExprPtr literal_as_number(const ExprPtr& value) {
  if (!is_text_literal(*value)) return value;
  if (value->value.cell().is_null()) return null_constant();
  const std::string_view text = value->value.cell().text();
  if (try_parse_integer(text)) return coerce(value, TypeId::bigint);
  const auto number = parse_decimal(text);
  if (!number || number->scale < 0 || number->scale > Decimal::kMaxDigits) return coerce(value, TypeId::float64);
  const int digits =
      std::clamp(static_cast<int>(std::min<size_t>(text.size(), 99)), number->scale, Decimal::kMaxDigits);
  return coerce(value, Type::decimal(digits, number->scale));
}

Type unify(std::string_view user, std::span<ExprPtr> values) {
  Type type;
  for (const ExprPtr& value : values) {
    if (!is_text_literal(*value)) type = meet(user, type, value->type);
  }
  for (ExprPtr& value : values) {
    if (!is_text_literal(*value)) continue;
    value = literal_among(value, type);
    type = meet(user, type, value->type);
  }
  for (ExprPtr& value : values) value = cast(value, type);
  return type;
}

}  // namespace millrace::sql
