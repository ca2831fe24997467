#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/characters.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <algorithm>

// Functions that measure, cut, join and pad text.

namespace millrace::sql {

namespace {

using enum TypeId;

Cell character_length(Cell text) { return count_cell(count_characters(text.text())); }
Cell octet_length(Cell text) { return count_cell(text.text().size()); }

template <LetterCase kCase>
Cell in_case(const Arguments& in) {
  return Cell::of_text(change_case(in.text(0), kCase, in.arena));
}

/// A position as a count of characters, or of bytes.
size_t offset_in(std::string_view text, Int128 count, bool is_binary = false) {
  const auto within = static_cast<int64_t>(std::clamp<Int128>(count, 0, text.size()));
  return is_binary ? static_cast<size_t>(within) : offset_of_character(text, within);
}

int64_t length_argument(int64_t length) {
  if (length < 0) refuse("the length is negative");
  return length;
}

Cell substring(const Arguments& in) {
  const bool is_binary = in.call.type.id() == varbinary;
  std::string_view text = in.text(0);
  Int128 skipped = in.integer(1);
  skipped += skipped >= 0 ? -1 : Int128{is_binary ? text.size() : count_characters(text)};
  text.remove_prefix(offset_in(text, skipped, is_binary));
  if (in.size() == 2) return Cell::of_text(text);
  return Cell::of_text(
      text.substr(0, offset_in(text, length_argument(in.integer(2)) + std::min<Int128>(skipped, 0), is_binary)));
}

Cell left(Cell text, Cell count) {
  return Cell::of_text(text.text().substr(0, offset_in(text.text(), count.integer())));
}

Cell right(Cell cell, Cell count) {
  const std::string_view text = cell.text();
  return Cell::of_text(text.substr(offset_in(text, Int128{count_characters(text)} - count.integer())));
}

Cell overlay(const Arguments& in) {
  const std::string_view text = in.text(0);
  if (in.integer(2) < 1) refuse("positions count from 1");
  const int64_t length =
      in.size() > 3 ? length_argument(in.integer(3)) : static_cast<int64_t>(count_characters(in.text(1)));
  check_size(text.size() + in.text(1).size());
  Encoder& out = in.scratch();
  out.raw(text.substr(0, offset_in(text, in.integer(2) - 1)));
  out.raw(in.text(1));
  out.raw(text.substr(offset_in(text, Int128{in.integer(2)} - 1 + length)));
  return in.keep(out.view());
}

template <bool kLeading, bool kTrailing>
Cell trim(const Arguments& in) {
  std::string_view text = in.text(0);
  const std::string_view unwanted = in.text_or(1, " ");
  const auto is_unwanted = [&](std::string_view character) {
    return unwanted.size() == 1 ? character.size() == 1 && character[0] == unwanted[0]
                                : unwanted.find(character) != kNowhere;
  };
  while (kLeading && !text.empty()) {
    const size_t end = next_character(text, 0);
    if (!is_unwanted(text.substr(0, end))) break;
    text.remove_prefix(end);
  }
  while (kTrailing && !text.empty()) {
    const size_t start = previous_character(text, text.size());
    if (!is_unwanted(text.substr(start))) break;
    text = text.substr(0, start);
  }
  return Cell::of_text(text);
}

/// Fills `size` bytes with `unit` over and over.
void fill(char* to, size_t size, std::string_view unit) {
  for (size_t at = 0; at < size; at += unit.size()) unit.copy(to + at, size - at);
}

Cell repeat(const Arguments& in) {
  const Int128 size = Int128{in.text(0).size()} * std::max<int64_t>(in.integer(1), 0);
  check_size(size);
  char* const to = in.arena.allocate(static_cast<size_t>(size));
  fill(to, static_cast<size_t>(size), in.text(0));
  return Cell::of_text({to, static_cast<size_t>(size)});
}

template <bool kOnLeft>
Cell pad(const Arguments& in) {
  const std::string_view text = in.text(0);
  const std::string_view filler = in.text_or(2, " ");
  const int64_t missing = length_argument(in.integer(1)) - static_cast<int64_t>(count_characters(text));
  if (missing <= 0) return left(in[0], in[1]);
  if (filler.empty()) refuse("there is nothing to pad with");
  const auto each = static_cast<int64_t>(count_characters(filler));
  const Int128 wanted = (Int128{missing / each} * filler.size()) + offset_of_character(filler, missing % each);
  check_size(wanted + text.size());
  const auto added = static_cast<size_t>(wanted);
  char* const to = in.arena.allocate(added + text.size());
  fill(kOnLeft ? to : to + text.size(), added, filler);
  text.copy(kOnLeft ? to + added : to, text.size());
  return Cell::of_text({to, added + text.size()});
}

Cell reverse(const Arguments& in) {
  const std::string_view text = in.text(0);
  char* const to = in.arena.allocate(text.size());
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = next_character(text, at);
    text.copy(to + text.size() - end, end - at, at);
  }
  return Cell::of_text({to, text.size()});
}

Cell code_point(Cell cell) {
  const std::string_view text = cell.text();
  if (text.empty()) return Cell::of_integer(0);
  const auto byte = static_cast<uint8_t>(text[0]);
  if (byte < 0x80) return Cell::of_integer(byte);
  const utf8::Sequence sequence = utf8::decode_multibyte(text.data(), text.size());
  return Cell::of_integer(sequence.valid ? sequence.code : byte);
}

Cell character(const Arguments& in) {
  const auto code = static_cast<char32_t>(in[0].low);
  if (code != in[0].low || !utf8::is_scalar_value(code)) refuse("no character has this code");
  std::string text;
  utf8::append(code, text);
  return in.keep(text);
}

Cell concatenate(const Arguments& in) {
  size_t size = 0;
  for (size_t i = 0; i < in.size(); ++i) size += in.text(i).size();
  check_size(size);
  char* const start = in.arena.allocate(size);
  char* to = start;
  for (size_t i = 0; i < in.size(); ++i) to += in.text(i).copy(to, size);
  return Cell::of_text({start, size});
}

Cell concatenate_with_separator(const Arguments& in) {
  if (in[0].is_null()) return Cell::null();
  Encoder& out = in.scratch();
  bool is_first = true;
  for (size_t i = 1; i < in.size(); ++i) {
    if (in[i].is_null()) continue;
    if (!std::exchange(is_first, false)) out.raw(in.text(0));
    out.raw(in.text(i));
    check_size(out.size());
  }
  return in.keep(out.view());
}

ExprPtr resolve_concat(std::string_view name, Exprs& args) {
  Type type = varchar;
  for (const ExprPtr& arg : args) {
    if (arg->type.storage() == Storage::items) return nullptr;
    if (arg->type == varbinary) type = varbinary;
  }
  for (ExprPtr& arg : args) arg = cast(arg, type);
  if (name == "CONCAT_WS") return make_call(name, type, args, kPlain<concatenate_with_separator>, kTotal);
  return make_call(name, type, args, kPlain<concatenate>, kNeverFails);
}

constexpr Rule kRules[] = {
    {"||", 2, 2, resolve_concat, "two texts"},
    {"CONCAT", 1, Rule::kMany, resolve_concat, "texts"},
    {"CONCAT_WS", 2, Rule::kMany, resolve_concat, "a separator and texts"},
};

constexpr Signature kSignatures[] = {
    {"CHAR_LENGTH", bigint, {varchar}, kPlain<character_length>},
    {"CHAR_LENGTH", bigint, {varbinary}, kPlain<octet_length>},
    {"OCTET_LENGTH", bigint, {varchar}, kPlain<octet_length>},
    {"OCTET_LENGTH", bigint, {varbinary}, kPlain<octet_length>},
    {"LOWER", varchar, {varchar}, kPlain<in_case<LetterCase::lower>>},
    {"UPPER", varchar, {varchar}, kPlain<in_case<LetterCase::upper>>},
    {"INITCAP", varchar, {varchar}, kPlain<in_case<LetterCase::title>>},
    {"SUBSTRING", varchar, {varchar, bigint, bigint}, kPlain<substring>, kMayFail, 1},
    {"SUBSTRING", varbinary, {varbinary, bigint, bigint}, kPlain<substring>, kMayFail, 1},
    {"LEFT", varchar, {varchar, bigint}, kPlain<left>},
    {"RIGHT", varchar, {varchar, bigint}, kPlain<right>},
    {"OVERLAY", varchar, {varchar, varchar, bigint, bigint}, kPlain<overlay>, kMayFail, 1},
    {"TRIM", varchar, {varchar, varchar}, kPlain<trim<true, true>>, kNeverFails, 1},
    {"LTRIM", varchar, {varchar, varchar}, kPlain<trim<true, false>>, kNeverFails, 1},
    {"RTRIM", varchar, {varchar, varchar}, kPlain<trim<false, true>>, kNeverFails, 1},
    {"REPEAT", varchar, {varchar, bigint}, kPlain<repeat>, kMayFail},
    {"LPAD", varchar, {varchar, bigint, varchar}, kPlain<pad<true>>, kMayFail, 1},
    {"RPAD", varchar, {varchar, bigint, varchar}, kPlain<pad<false>>, kMayFail, 1},
    {"REVERSE", varchar, {varchar}, kPlain<reverse>},
    {"ASCII", bigint, {varchar}, kPlain<code_point>},
    {"CHR", varchar, {bigint}, kPlain<character>, kMayFail},
};

constexpr Alias kAliases[] = {
    {"CHARACTER_LENGTH", "CHAR_LENGTH"}, {"LENGTH", "CHAR_LENGTH"}, {"SUBSTR", "SUBSTRING"}, {"BTRIM", "TRIM"}};

}  // namespace

Family text_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
