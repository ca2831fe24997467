#include <millrace/connectors/database/postgres/copy_text.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <fmt/format.h>

namespace millrace::database::pq {
namespace {

using Form = CopyText::Form;

constexpr std::string_view kNull = "\\N";
constexpr std::string_view kSpecial = "\\\t\n\r";
constexpr std::string_view kLetters = "\\tnr";

bool holds_json(const Column& column) { return column.base == "json" || column.base == "jsonb"; }

bool holds_number(const Layout& layout, const Column& column) {
  if (!is_integer(column.kind)) return is_number(column.kind) || column.base == "numeric";
  return is_integer(layout.type.kind) || (layout.type.kind == Kind::decimal && layout.in_cell && layout.scale == 0);
}

/// Nothing if values of that layout do not belong in such a column.
std::optional<Form> form_for(const Layout& layout, const Column& column) {
  const Kind kind = layout.type.kind;
  const auto only_if = [](bool fits, Form form) { return fits ? std::optional(form) : std::nullopt; };
  if (holds_json(column)) return kind == Kind::string ? Form::text : Form::json;
  if (column.kind == Kind::bytes) return only_if(kind == Kind::bytes || kind == Kind::string, Form::bytea);
  if (column.base == "interval") return only_if(kind == Kind::string, Form::interval);
  // The server reads the types that we have no Kind for, such as uuid and interval, from their text.
  if (kind == Kind::string) return only_if(column.kind == Kind::string || column.kind == Kind::decimal, Form::text);
  if (column.base == "text" || column.base == "varchar" || column.base == "bpchar")
    return only_if(kind != Kind::bytes, is_scalar(kind) ? Form::plain : Form::json);
  if (is_number(kind)) return only_if(holds_number(layout, column), Form::plain);
  if (kind == Kind::date || kind == Kind::timestamp)
    return only_if(column.kind == kind || column.kind == Kind::timestamp, Form::moment);
  return only_if(is_scalar(kind) && column.kind == kind, Form::plain);
}

std::string take_from(size_t start, Encoder& out) {
  std::string taken(out.view().substr(start));
  out.truncate(start);
  return taken;
}

/// In SQL the sign of `-1 02:00:00` is that of the whole, and PostgreSQL would give it to the days alone.
std::string with_signed_hours(std::string text) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t space = text.starts_with('-') ? text.find_first_not_of(kDigits, 1) : std::string::npos;
  if (space == std::string::npos || text[space] != ' ') return text;
  const size_t colon = text.find_first_not_of(kDigits, space + 1);
  if (colon != std::string::npos && text[colon] == ':') text.insert(space + 1, 1, '-');
  return text;
}

void write_value(Form form, int dimensions, const Layout& layout, const void* slot, Encoder& out);

void write_array(Form form, int dimensions, const Layout& layout, const void* content, Encoder& out) {
  const Layout::Member& member = layout.members[0];
  out.byte('{');
  bool is_first = true;
  for_each_item(layout, content, [&](const void* item) {
    if (!std::exchange(is_first, false)) out.byte(',');
    if (member.layout.view(member.slot(item)) == nullptr) return out.raw("NULL");
    const size_t start = out.size();
    write_value(form, dimensions - 1, member.layout, member.slot(item), out);
    if (dimensions > 1 || form == Form::plain) return;
    const std::string text = take_from(start, out);
    out.byte('"');
    for (const char byte : text) {
      if (byte == '"' || byte == '\\') out.byte('\\');
      out.byte(byte);
    }
    out.byte('"');
  });
  out.byte('}');
}

/// The text that the server reads a value from, which is not NULL.
void write_value(Form form, int dimensions, const Layout& layout, const void* slot, Encoder& out) {
  const void* const content = layout.view(slot);
  if (dimensions > 0) return write_array(form, dimensions, layout, content, out);
  if (form == Form::json) return write_json(layout, slot, out);
  if (form == Form::bytea) {
    Encoder scratch;
    out.raw("\\x");
    return write_hex(layout.load_bytes(content, scratch), out);
  }
  const size_t start = out.size();
  write_scalar(layout, content, out);
  if (form == Form::interval) out.raw(with_signed_hours(take_from(start, out)));
  if (form != Form::moment) return;
  const std::string_view text = out.view().substr(start);
  if (text[0] == '+' || text[0] == '-' || text.starts_with("0000")) out.raw(server_time(take_from(start, out), true));
}

void escape_from(size_t start, Encoder& out) {
  const std::string_view written = out.view().substr(start);
  if (!detail::is_utf8(written)) refuse_text(written, "is not UTF-8");
  if (!word::any(written, [](uint64_t bytes) { return word::below(bytes, '\r' + 1) | word::equal(bytes, '\\'); }))
    return;
  const std::string text = take_from(start, out);
  for (const char byte : text) {
    if (byte == '\0') refuse_text(text, "holds a NUL, which PostgreSQL keeps only in a bytea");
    const size_t special = byte > '\r' && byte != '\\' ? std::string_view::npos : kSpecial.find(byte);
    if (special != std::string_view::npos) out.byte('\\');
    out.byte(special != std::string_view::npos ? kLetters[special] : byte);
  }
}

std::string unescaped(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at)
    text += field[at] == '\\' ? kSpecial[kLetters.find(field[++at])] : field[at];
  return text;
}

/// Takes it and its separator off the line.
std::string_view take_field(std::string_view& line) {
  const size_t tab = line.find('\t');
  const std::string_view field = line.substr(0, tab == std::string_view::npos ? line.size() - 1 : tab);
  line.remove_prefix(field.size() + 1);
  return field;
}

}  // namespace

std::string Target::shape() const {
  std::string text = key_size == 0 ? "appends of" : fmt::format("upserts by the first {} of", key_size);
  for (const Column& column : columns) text += ' ' + quote_name(column.name);
  return text;
}

CopyText::CopyText(Layout layout, size_t slot_size, const Target& target, IsDeletion is_deletion)
    : layout_(std::move(layout)),
      slot_size_(slot_size),
      key_size_(target.key_size),
      is_deletion_(std::move(is_deletion)) {
  for (const Layout::Member& member : layout_.members) {
    const Column& column = target.columns[fields_.size()];
    const Column* item = &column;
    while (item->kind == Kind::array) item = item->parts.data();
    // A column takes arrays of any depth, whatever it declares.
    const Layout* inner = &member.layout;
    int dimensions = 0;
    for (; item != &column && inner->type.kind == Kind::array && (dimensions == 0 || !holds_json(*item)); ++dimensions)
      inner = &inner->members[0].layout;
    const std::optional<Form> form = form_for(*inner, dimensions > 0 ? *item : column);
    if (!form) {
      FieldType type = member.layout.type;
      type.nullable = false;
      throw Error(fmt::format(R"(the column "{}" of table {} is {}, which cannot take {})", printable(column.name),
                              printable(target.table), printable(column.type), to_string(type)));
    }
    fields_.push_back({*form, dimensions});
  }
}

void CopyText::write(const Batch& batch, size_t row, NodeContext& context, Encoder& out) const {
  const size_t start = out.size();
  try {
    write_line(static_cast<const char*>(batch.slots) + (row * slot_size_), out);
  } catch (...) {
    out.truncate(start);
    context.recover(batch, row);
  }
}

void CopyText::write_line(const void* slot, Encoder& out) const {
  const bool deletes = is_deletion_ && is_deletion_(slot);
  if (key_size_ > 0) out.raw(deletes ? "t\t" : "f\t");
  const void* const base = layout_.view(slot);
  for (size_t at = 0; at < fields_.size(); ++at) {
    const Layout::Member& member = layout_.members[at];
    const auto [form, dimensions] = fields_[at];
    // A value that the table cannot hold must not keep its row from being deleted.
    if ((deletes && at >= key_size_) || member.layout.view(member.slot(base)) == nullptr) {
      out.raw(kNull);
    } else {
      const size_t start = out.size();
      try {
        write_value(form, dimensions, member.layout, member.slot(base), out);
        if (form > Form::moment) escape_from(start, out);
      } catch (const BadRecord&) {
        rethrow_in_field(member.name);
      }
    }
    out.byte(at + 1 < fields_.size() ? '\t' : '\n');
  }
}

std::string_view key_of(std::string_view line, const Target& target) {
  take_field(line);
  std::string_view rest = line;
  for (size_t at = 0; at < target.key_size; ++at) take_field(rest);
  return line.substr(0, line.size() - rest.size() - 1);
}

std::string show_line(std::string_view line, const Target& target) {
  const bool deletes = target.key_size > 0 && take_field(line) == "t";
  Encoder out;
  for (size_t at = 0; at < (deletes ? target.key_size : target.columns.size()); ++at) {
    out.byte(at == 0 ? '{' : ',');
    write_json_string(target.columns[at].name, out);
    out.byte(':');
    const std::string_view field = take_field(line);
    field == kNull ? out.raw("null") : write_json_string(unescaped(field), out);
  }
  return std::string(out.view()) + '}';
}

}  // namespace millrace::database::pq
