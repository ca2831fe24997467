#include <millrace/connectors/formats/csv_numbers.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <algorithm>
#include <array>

namespace millrace::csv {
namespace {

/// The last three are a no-break space, a narrow one and a typographic apostrophe.
constexpr std::array<std::string_view, 7> kGroupMarks{",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
constexpr std::string_view kMinusSign = "\xE2\x88\x92";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

size_t move_digits(std::string_view& text, std::string& plain) {
  const auto count = static_cast<size_t>(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Whether `text` is a number when `mark` is the decimal mark. If so, `plain` is that number.
bool interpret(std::string_view text, char mark, std::string& plain) {
  const std::string_view decimal(&mark, 1);
  plain.clear();
  if (take(text, "-") || take(text, kMinusSign)) {
    plain += '-';
  } else {
    take(text, "+");
  }
  const bool leading_zero = text.starts_with('0');
  size_t digits = move_digits(text, plain);
  const auto* const group = std::find_if(kGroupMarks.begin(), kGroupMarks.end(),
                                         [&](std::string_view one) { return one != decimal && text.starts_with(one); });
  const bool is_grouped = group != kGroupMarks.end();
  if (is_grouped) {
    if (digits < 1 || digits > 3 || leading_zero) return false;
    while (take(text, *group)) {
      digits = move_digits(text, plain);
      // India groups by two, except at the end.
      if (digits != 3 && (digits != 2 || *group != "," || !text.starts_with(','))) return false;
    }
  }
  if (take(text, decimal)) {
    plain += '.';
    digits += move_digits(text, plain);
  }
  plain += text;
  return digits > 0 && (text.empty() || (!is_grouped && (text[0] == 'e' || text[0] == 'E')));
}

/// For a number that has one point or comma, with three digits after it.
char likely_mark(std::string_view text, Kind kind, char separator) {
  const bool has_point = text.find('.') != std::string_view::npos;
  // Semicolons are the sign of a country where the marks may be the other way round.
  if (separator != ';' && has_point != is_integer(kind)) return '.';
  refuse_text(text, "could have a decimal mark or a thousands separator; set decimal_mark");
}

}  // namespace

char evident_decimal_mark(std::string_view text) {
  std::string plain;
  const bool point = interpret(text, '.', plain);
  return point == interpret(text, ',', plain) ? '\0' : point ? '.' : ',';
}

std::string_view plain_number(std::string_view text, Kind kind, NumberStyle style, std::string& scratch) {
  const bool points_are_plain = style.has_plain_points(kind);
  const auto is_plain = [&](char c) { return is_digit(c) || c == '-' || (c == '.' && points_are_plain); };
  if (std::all_of(text.begin(), text.end(), is_plain)) return text;

  char mark = style.decimal_mark != '\0' ? style.decimal_mark : evident_decimal_mark(text);
  const bool has_marks = text.find_first_of(".,") != std::string_view::npos;
  if (mark == '\0') mark = has_marks && interpret(text, '.', scratch) ? likely_mark(text, kind, style.separator) : '.';
  if (!interpret(text, mark, scratch)) {
    if (!has_marks || (mark == '.' && evident_decimal_mark(text) == '\0')) return text;
    refuse_text(text, mark == ',' ? "is not a number with a decimal comma, as this file has"
                                  : "is not a number with a decimal point, as this file has");
  }
  if (is_integer(kind) && scratch.find_first_of("eE") != std::string::npos) {
    refuse_text(text, "has an exponent, so a spreadsheet may have rounded it; write every digit");
  }
  return scratch;
}

}  // namespace millrace::csv
