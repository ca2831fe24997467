#include <millrace/engine/schema/byte_search.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/schema/layout_of.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <cmath>

namespace millrace {
namespace {

void write_escaped(std::string_view text, Encoder& out) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  for (const char& byte : text) {
    if (static_cast<uint8_t>(byte) >= ' ' && byte != '"' && byte != '\\') {
      out.byte(byte);
    } else if (const size_t special = kSpecial.find(byte); special != std::string_view::npos) {
      out.byte('\\');
      out.byte(kLetters[special]);
    } else {
      out.raw("\\u00");
      write_hex({&byte, 1}, out);
    }
  }
}

[[gnu::always_inline]] inline void write_string(std::string_view text, Encoder& out) {
  const auto special = [](uint64_t bytes) {
    return word::below(bytes, ' ') | word::equal(bytes, '"') | word::equal(bytes, '\\');
  };
  char* const at = out.extend(text.size() + 2);
  at[0] = at[text.size() + 1] = '"';
  if (!word::copy_and_test(text, at + 1, special)) return;
  out.truncate(out.size() - text.size() - 1);
  write_escaped(text, out);
  out.byte('"');
}

bool needs_quotes(const Layout& layout, const void* content) {
  const Kind kind = layout.type.kind;
  if (kind == Kind::float64) return !std::isfinite(Layout::load<double>(content));
  if (kind == Kind::float32) return !std::isfinite(layout.load_float(content));
  return kind >= Kind::string && kind != Kind::decimal;
}

class JsonWriter {
 public:
  explicit JsonWriter(Encoder& out) : out_(out) {}

  void value(const Layout& layout, const void* slot) {
    const void* content = layout.view(slot);
    const Kind kind = layout.type.kind;
    if (content == nullptr) return out_.raw("null");
    if (kind == Kind::row) return row(layout, content);
    if (kind == Kind::array || kind == Kind::map) return items(layout, content);
    if (layout.is_json) return layout.to_bytes(content, out_);
    if (kind == Kind::string) return write_json_string(layout.load_bytes(content, scratch_), out_);
    if (layout.show) return layout.show(content, out_);
    const bool quoted = needs_quotes(layout, content);
    if (quoted) out_.byte('"');
    write_scalar(layout, content, out_);
    if (quoted) out_.byte('"');
  }

 private:
  void row(const Layout& layout, const void* base) {
    out_.byte(layout.positional ? '[' : '{');
    for (const Layout::Member& member : layout.members) {
      if (&member != layout.members.data()) out_.byte(',');
      if (!layout.positional) {
        write_string(member.name, out_);
        out_.byte(':');
      }
      value(member.layout, member.slot(base));
    }
    out_.byte(layout.positional ? ']' : '}');
  }

  void items(const Layout& layout, const void* content) {
    const bool is_map = layout.type.kind == Kind::map;
    out_.byte(is_map ? '{' : '[');
    bool first = true;
    for_each_item(layout, content, [&](const void* item) {
      if (!std::exchange(first, false)) out_.byte(',');
      if (is_map) key(layout.members.front().layout, layout.members.front().slot(item));
      value(layout.members.back().layout, layout.members.back().slot(item));
    });
    out_.byte(is_map ? '}' : ']');
  }

  /// A key that is not a string already is a string of its JSON.
  void key(const Layout& layout, const void* slot) {
    const size_t start = out_.size();
    value(layout, slot);
    if (out_.view()[start] != '"' || layout.is_json) {
      const std::string text(out_.view().substr(start));
      out_.truncate(start);
      write_json_string(text, out_);
    }
    out_.byte(':');
  }

  Encoder& out_;
  Encoder scratch_;
};

}  // namespace

void write_json_string(std::string_view text, Encoder& out) { write_string(text, out); }

void write_json(const Layout& layout, const void* slot, Encoder& out) { JsonWriter(out).value(layout, slot); }

void show_text(const Layout& layout, const void* slot, Encoder& out) {
  const void* content = layout.view(slot);
  if (content == nullptr || !is_scalar(layout.type.kind)) return write_json(layout, slot, out);
  write_scalar(layout, content, out);
}

void detail::Shown<PaneInfo>::show(const PaneInfo& pane, Encoder& out) {
  constexpr std::array kTimings{"early", "on_time", "late", "unknown"};
  const auto flag = [](bool value) { return value ? "true" : "false"; };
  out.raw(std::string(R"({"timing":")") + kTimings.at(static_cast<size_t>(pane.timing)) + R"(","is_first":)" +
          flag(pane.is_first) + R"(,"is_last":)" + flag(pane.is_last) + R"(,"index":)" + std::to_string(pane.index) +
          R"(,"on_time_index":)" + std::to_string(pane.on_time_index) + '}');
}

}  // namespace millrace
