#include <millrace/connectors/formats/csv_syntax.hpp>
#include <millrace/connectors/formats/csv_writer.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/engine/schema/json_writer.hpp>

namespace millrace::csv {
namespace {

void write_quoted(std::string_view text, bool guarded, Encoder& out) {
  out.raw(guarded ? "\"'" : "\"");
  for (size_t quote = text.find('"'); quote != std::string_view::npos; quote = text.find('"')) {
    out.raw(text.substr(0, quote + 1));
    out.byte('"');
    text.remove_prefix(quote + 1);
  }
  out.raw(text);
  out.byte('"');
}

}  // namespace

Writer::Writer(Layout layout, const CsvOptions& options, size_t unguarded)
    : layout_(std::move(layout)),
      separator_(options.separator != '\0' ? options.separator : ','),
      guards_formulas_(options.guard_formulas),
      unguarded_(unguarded),
      has_odd_separator_(kUsualSeparators.find(separator_) == std::string_view::npos) {
  Encoder out;
  for (const Layout::Member& member : layout_.members) {
    if (out.size() > 0) out.byte(separator_);
    write_text(member.name, guards_formulas_, out);
  }
  header_ = out.view();
}

void Writer::write(const void* slot, Encoder& out) const {
  const void* const base = layout_.view(slot);
  const size_t start = out.size();
  for (const Layout::Member& member : layout_.members) {
    if (&member != layout_.members.data()) out.byte(separator_);
    try {
      write_cell(member.layout, member.slot(base), guards_formulas_ && &member >= layout_.members.data() + unguarded_,
                 out);
    } catch (const BadRecord&) {
      rethrow_in_field(member.name);
    }
  }
  // A reader would skip a record that is blank or is the header again.
  const std::string_view record = out.view().substr(start);
  if (record.size() + 1 == layout_.members.size()) {
    out.raw(kNull);
  } else if (record == header_) {
    out.truncate(start);
    for (const Layout::Member& member : layout_.members) {
      if (out.size() > start) out.byte(separator_);
      write_quoted(member.name, guards_formulas_ && is_formula(member.name), out);
    }
  }
}

void Writer::write_cell(const Layout& layout, const void* slot, bool guards, Encoder& out) const {
  const void* const content = layout.view(slot);
  const Kind kind = layout.type.kind;
  if (content == nullptr) return;
  if (kind == Kind::string && !layout.to_bytes) return write_text(layout.load_bytes(content, out), guards, out);
  if (is_scalar(kind) && kind != Kind::string && kind != Kind::bytes && !has_odd_separator_)
    return write_scalar(layout, content, out);

  Encoder text;
  if (is_scalar(kind)) {
    write_scalar(layout, content, text);
  } else {
    write_json(layout, slot, text);
  }
  if ((kind == Kind::string || kind == Kind::bytes) && !layout.is_json) return write_text(text.view(), guards, out);
  if (!detail::is_utf8(text.view())) throw BadRecord("the text is not UTF-8");
  write_quoted(text.view(), false, out);
}

void Writer::write_text(std::string_view text, bool guards, Encoder& out) const {
  if (!detail::is_utf8(text)) throw BadRecord("the text is not UTF-8");
  const bool guarded = guards && is_formula(text);
  if (guarded || needs_quotes(text, separator_)) return write_quoted(text, guarded, out);
  out.raw(text);
}

}  // namespace millrace::csv
