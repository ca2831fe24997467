#include <millrace/engine/schema/infinity.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/schema/time_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>
#include <millrace/engine/sql/functions/cell_text.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

namespace millrace::sql {

namespace {

/// Writes the sign and how many times `unit` goes into `value`, then `mark`. Returns the rest, without its sign.
int64_t write_whole_units(int64_t value, int64_t unit, char mark, Encoder& out) {
  if (value < 0) out.byte('-');
  out.raw(std::to_string(std::abs(value / unit)));
  out.byte(mark);
  return std::abs(value % unit);
}

std::optional<int64_t> join_units(bool is_negative, std::optional<int64_t> count, int64_t unit, int64_t rest) {
  if (!count || *count < 0 || rest < 0 || rest >= unit) return std::nullopt;
  const Int128 total = ((Int128{*count} * unit) + rest) * (is_negative ? -1 : 1);
  return fits_64_bits(total) ? std::optional(static_cast<int64_t>(total)) : std::nullopt;
}

bool take_minus(std::string_view& text) {
  const bool found = text.starts_with('-');
  if (found) text.remove_prefix(1);
  return found;
}

}  // namespace

CellText::CellText(const Type& type) : id_(type.id()), layout_(cell_layout(type)) {}

void CellText::write(const Cell& cell, Encoder& out) const {
  const int64_t count = cell.integer();
  switch (id_) {
    case TypeId::boolean:
      return out.raw(cell.is_true() ? "TRUE" : "FALSE");
    case TypeId::varchar:
    case TypeId::varbinary:
      return out.raw(cell.text());
    case TypeId::timestamp:
      if (count == infinite_count(layout_, count < 0)) return show_text(layout_, &cell, out);
      write_date(floor_div(count, kDay), out);
      out.byte(' ');
      return write_time_of_day(floor_mod(count, kDay) * kNanosPerMicro, out);
    case TypeId::interval:
      return write_time_of_day(write_whole_units(count, kDay, ' ', out) * kNanosPerMicro, out);
    case TypeId::month_interval:
      return out.raw(std::to_string(write_whole_units(count, 12, '-', out)));
    default:
      return show_text(layout_, &cell, out);
  }
}

std::optional<int64_t> try_parse_interval(std::string_view text) {
  const bool is_negative = take_minus(text);
  const size_t space = text.find(' ');
  const bool has_days = space != std::string_view::npos;
  const auto nanos = try_parse_time_of_day(has_days ? text.substr(space + 1) : text);
  if (!nanos) return std::nullopt;
  return join_units(is_negative, has_days ? try_parse_integer(text.substr(0, space)) : 0, kDay,
                    *nanos / kNanosPerMicro);
}

std::optional<int64_t> try_parse_month_interval(std::string_view text) {
  const bool is_negative = take_minus(text);
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  return join_units(is_negative, try_parse_integer(text.substr(0, dash)), 12,
                    try_parse_integer(text.substr(dash + 1)).value_or(-1));
}

}  // namespace millrace::sql
