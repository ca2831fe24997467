#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/formats/unknown_field.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/byte_search.hpp>

#include <boost/container/small_vector.hpp>
#include <simdjson.h>

namespace millrace {
namespace {

namespace od = simdjson::ondemand;

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

[[noreturn]] void refuse_json(std::string_view cause) { throw BadRecord("not valid JSON: " + std::string(cause)); }

[[noreturn]] void refuse_json(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      refuse_json("it is not UTF-8");
    case simdjson::EMPTY:
      refuse_json("it is empty");
    case simdjson::UNCLOSED_STRING:
      refuse_json("a string is not closed");
    case simdjson::UNESCAPED_CHARS:
      refuse_json("a string holds a control character");
    case simdjson::STRING_ERROR:
      refuse_json("a string has a bad escape");
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    default:
      refuse_json("a bracket, quote, comma or colon is missing or out of place");
  }
}

template <class T>
[[gnu::always_inline]] inline T checked(simdjson::simdjson_result<T>&& result) {
  if (result.error() != simdjson::SUCCESS) [[unlikely]]
    refuse_json(result.error());
  return std::move(result).value_unsafe();
}

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// By JSON's grammar, whatever its size.
bool is_number(std::string_view token) {
  const char* at = token.begin();
  const auto take = [&](char a, char b) { return at != token.end() && (*at == a || *at == b) && ++at != nullptr; };
  const auto digits = [&] {
    const char* const start = at;
    while (at != token.end() && is_digit(*at)) ++at;
    return at != start;
  };
  take('-', '-');
  if (!take('0', '0') && !digits()) return false;
  if (take('.', '.') && !digits()) return false;
  if (take('e', 'E')) {
    take('+', '-');
    if (!digits()) return false;
  }
  return at == token.end();
}

/// A number, true, false or null.
[[gnu::always_inline]] inline std::string_view literal(od::value& value) {
  const std::string_view token = trim_end(value.raw_json_token());
  if (!is_number(token) && token != "true" && token != "false" && token != "null")
    refuse_text(token, "is not valid JSON");
  return token;
}

[[gnu::always_inline]] inline char first_byte(od::value& value) { return *value.raw_json_token().data(); }

[[noreturn]] void refuse_type(od::value value, const Layout& layout) {
  const char first = first_byte(value);
  const Kind kind = layout.type.kind;
  const std::string wanted = is_scalar(kind)                            ? to_string(kind)
                             : kind == Kind::array || layout.positional ? "an array"
                                                                        : "an object";
  if (first != '{' && first != '[' && first != '"')
    refuse_text(literal(value), "is not " + (is_scalar(kind) ? "of type " + wanted : wanted));
  throw BadRecord("expected " + wanted + ", found " +
                  (first == '{'   ? "an object"
                   : first == '[' ? "an array"
                                  : "a string"));
}

bool has_backslash(std::string_view text) {
  return word::any(text, [](uint64_t bytes) { return word::equal(bytes, '\\'); });
}

/// The index of the member, or their count. Keys usually come in the members' order.
size_t find_member(const Layout& layout, std::string_view key, size_t likely) {
  constexpr size_t kFewMembers = 16;
  const size_t count = layout.members.size();
  if (likely < count && layout.members[likely].name == key) return likely;
  if (count > kFewMembers) return layout.type.schema.find(key).value_or(count);
  size_t index = 0;
  while (index < count && layout.members[index].name != key) ++index;
  return index;
}

/// Adapts simdjson's iterators to fill_items: it must step past an item only when the next is asked for.
template <class Container>
class Cursor {
 public:
  explicit Cursor(Container container)
      : container_(container), at_(checked(container_.begin())), end_(checked(container_.end())) {}

  bool more() {
    if (count_++ > 0) ++at_;
    return at_ != end_;
  }
  auto get() { return checked(*at_); }
  size_t index() const { return count_ - 1; }

 private:
  using Iterator = decltype(checked(std::declval<Container&>().begin()));

  Container container_;
  Iterator at_;
  Iterator end_;
  size_t count_ = 0;
};

}  // namespace

class JsonReader::Parser {
 public:
  explicit Parser(const JsonReader& reader) : reader_(reader), rules_(reader.rules_) {}

  void read(std::string_view text, const Layout& layout, void* slot) {
    const size_t start = text.starts_with('{') ? 0 : text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos) refuse_json(simdjson::EMPTY);
    const bool is_container = text[start] == '{' || text[start] == '[';
    if (is_container && trim_end(text).back() != (text[start] == '{' ? '}' : ']')) {
      refuse_json("it is cut short, spans several lines or has text after its end");
    }
    // simdjson has another interface for a scalar that stands alone, but not for one in an array. And where brackets
    // are left open it takes the byte after the text for a token, so that must be one which it refuses.
    if (const char after = *(text.data() + text.size());
        !is_container || after == ',' || after == ']' || after == '}') {
      wrapped_.clear();
      wrapped_.byte(is_container ? ' ' : '[');
      wrapped_.raw(text);
      wrapped_.raw(is_container ? "  " : "] ");
      text = wrapped_.view().substr(0, wrapped_.size() - 1);
    }
    od::document document;
    if (const auto error = parser_.iterate(text.data(), text.size(), text.size() + kPadding).get(document))
      refuse_json(error);
    document_ = &document;
    has_escapes_ = text.find('\\') != std::string_view::npos;
    text_ = text;
    if (is_container) {
      read_value(checked(document.get_value()), layout, slot);
    } else {
      Cursor items(checked(document.get_array()));
      if (!items.more()) refuse_json(simdjson::TAPE_ERROR);
      read_value(items.get(), layout, slot);
      if (items.more()) refuse_json("it has text after its end");
    }
    if (position() != text.end()) refuse_json("it has text after its end");
  }

 private:
  /// Of the next token.
  const char* position() {
    const char* at = nullptr;
    return document_->current_location().get(at) == simdjson::SUCCESS ? at : text_.end();
  }

  /// Strings are copied only to take escapes out.
  [[gnu::always_inline]] std::string_view string_of(od::value& value) {
    const std::string_view token = trim_end(value.raw_json_token());
    if (has_escapes_ && has_backslash(token)) return checked(value.get_string());
    checked(value.get_raw_json_string());
    return {token.data() + 1, token.size() - 2};
  }

  [[gnu::always_inline]] std::string_view key_of(od::field& field) const {
    const char* end = field.value().raw_json_token().data() - 2;
    while (*end != '"') --end;
    const std::string_view key(field.key().raw(), end);
    return has_escapes_ && has_backslash(key) ? checked(field.unescaped_key()) : key;
  }

  /// simdjson would pass over a value that nobody reads without checking it.
  [[gnu::always_inline]] void validate(od::value& value, int depth) {
    const char first = first_byte(value);
    if (first == '"') {
      string_of(value);
    } else if (first == '{' || first == '[') {
      validate_container(value, depth);
    } else {
      literal(value);
    }
  }

  void validate_container(od::value value, int depth) {
    if (depth >= kMaxDepth) throw BadRecord("JSON is nested more than " + std::to_string(kMaxDepth) + " deep");
    if (first_byte(value) == '[') {
      for (auto next : checked(value.get_array())) {
        od::value item = checked(std::move(next));  // NOLINT(performance-move-const-arg): it takes an rvalue
        validate(item, depth + 1);
      }
      return;
    }
    for (auto next : checked(value.get_object())) {
      od::field field = checked(std::move(next));
      key_of(field);
      validate(field.value(), depth + 1);
    }
  }

  /// The commonest fields, in the loop itself.
  [[gnu::always_inline]] void read_member(od::value& value, const Layout& layout, void* slot) {
    const Kind kind = layout.type.kind;
    const char first = first_byte(value);
    if (kind == Kind::string && first == '"' && !layout.is_json)
      return layout.store_bytes(string_of(value), layout.open(slot));
    if (int64_t count = 0;
        is_integer(kind) && kind != Kind::uint64 && value.get_int64().get(count) == simdjson::SUCCESS) {
      if (layout.store_count(count, layout.open(slot))) return;
    }
    read_value(value, layout, slot);
  }

  void read_value(od::value value, const Layout& layout, void* slot) {
    const char first = first_byte(value);
    const Kind kind = layout.type.kind;
    if (first == 'n' && layout.type.nullable) {
      literal(value);
      return layout.reset(slot);
    }
    void* const content = layout.open(slot);
    if (layout.is_json || (layout.in_cell && kind == Kind::string && (first == '{' || first == '['))) {
      return read_raw(value, layout, content);
    }
    if (is_scalar(kind)) {
      if (first != '"') return read_literal(value, layout, content);
      if (!reader_.takes_scalar(layout, first)) refuse_type(value, layout);
      return read_scalar(layout, string_of(value), rules_, content);
    }
    if (layout.positional && first == '[') return read_tuple(value, layout, content);
    if (first != (kind == Kind::array ? '[' : '{')) refuse_type(value, layout);
    if (kind == Kind::array) return read_array(value, layout, content);
    if (kind == Kind::map) return read_map(value, layout, content);

    read_object(value, layout, content);
  }

  void read_literal(od::value& value, const Layout& layout, void* content) {
    const Kind kind = layout.type.kind;
    const char first = first_byte(value);
    if (first == 'n' && literal(value) == "null") throw BadRecord("it is null, and is not optional");
    if (kind == Kind::float64 || kind == Kind::float32) {
      // The other three are not JSON, but Python writes them.
      const std::string_view token = trim_end(value.raw_json_token());
      if (is_number(token) || token == "NaN" || token == "Infinity" || token == "-Infinity")
        return read_scalar(layout, token, rules_, content);
    }
    if (!reader_.takes_scalar(layout, first)) refuse_type(value, layout);
    read_scalar(layout, literal(value), rules_, content);
  }

  void read_raw(od::value& value, const Layout& layout, void* content) {
    const std::string_view token = value.raw_json_token();
    validate(value, 0);
    const bool is_container = token[0] == '{' || token[0] == '[';
    layout.store_bytes(trim_end(is_container ? std::string_view(token.data(), position()) : token), content);
  }

  void read_object(od::value value, const Layout& layout, void* base) {
    const size_t count = layout.members.size();
    boost::container::small_vector<bool, 64> seen(count);
    size_t found = 0;
    size_t likely = 0;
    od::object object = checked(value.get_object());
    for (auto next : object) {
      od::field field = checked(std::move(next));
      const std::string_view key = key_of(field);
      const size_t index = find_member(layout, key, likely);
      if (index == count) {
        if (reader_.is_whole(layout) && first_byte(field.value()) != 'n') refuse_unknown_field(key);
        validate(field.value(), 1);
        continue;
      }
      const Layout::Member& member = layout.members[index];
      try {
        if (std::exchange(seen[index], true)) throw BadRecord("it appears twice");
        read_member(field.value(), member.layout, member.slot(base));
      } catch (const BadRecord&) {
        rethrow_in_field(member.name);
      }
      likely = index + 1;
      ++found;
    }
    for (size_t i = 0; found < count; ++i) {
      if (seen[i]) continue;
      const Layout::Member& member = layout.members[i];
      if (!member.layout.type.nullable) refuse_missing(object, layout, member.name);
      member.layout.reset(member.slot(base));
      ++found;
    }
  }

  [[noreturn]] static void refuse_missing(od::object object, const Layout& layout, const std::string& name) {
    std::vector<std::string> others;
    checked(object.reset());
    for (auto next : object) {
      // Not unescaped again: simdjson has room to do that to each string only once.
      const char* const start = checked(std::move(next)).key().raw();
      std::string key(start, std::strchr(start, '"'));
      if (!layout.type.schema.find(key)) others.push_back(std::move(key));
    }
    try {
      throw BadRecord("it is missing, and is not optional" + did_you_mean(name, others));
    } catch (const BadRecord&) {
      rethrow_in_field(name);
    }
  }

  void read_item(Cursor<od::array>& items, const Layout& layout, void* slot) {
    try {
      read_value(items.get(), layout, slot);
    } catch (const BadRecord&) {
      rethrow_in_item(items.index());
    }
  }

  void read_array(od::value& value, const Layout& layout, void* content) {
    Cursor items(checked(value.get_array()));
    fill_items(
        layout, content, [&] { return items.more(); },
        [&](void* item) { read_item(items, layout.members[0].layout, item); });
  }

  void read_tuple(od::value& value, const Layout& layout, void* base) {
    Cursor items(checked(value.get_array()));
    for (const Layout::Member& member : layout.members) {
      if (!items.more()) throw BadRecord("the array has the wrong length");
      read_item(items, member.layout, member.slot(base));
    }
    if (items.more()) throw BadRecord("the array has the wrong length");
  }

  void read_map(od::value& value, const Layout& layout, void* content) {
    Cursor entries(checked(value.get_object()));
    fill_items(
        layout, content, [&] { return entries.more(); },
        [&](void* entry) {
          od::field field = entries.get();
          const std::string_view key = key_of(field);
          try {
            read_key(key, layout.members[0].layout, layout.members[0].slot(entry));
            read_value(field.value(), layout.members[1].layout, layout.members[1].slot(entry));
          } catch (const BadRecord&) {
            rethrow_in_field(key);
          }
        });
  }

  void read_key(std::string_view key, const Layout& layout, void* slot) {
    if (!is_scalar(layout.type.kind) || layout.is_json) return JsonReader(rules_).read(key, layout, slot);
    read_scalar(layout, key, rules_, layout.open(slot));
  }

  const JsonReader& reader_;
  const TextRules& rules_;
  od::parser parser_;
  Encoder wrapped_;
  od::document* document_ = nullptr;
  bool has_escapes_ = false;
  std::string_view text_;
};

JsonReader::JsonReader(TextRules rules, std::vector<const Layout*> whole_rows)
    : rules_(std::move(rules)), whole_rows_(std::move(whole_rows)) {}
JsonReader::~JsonReader() = default;

bool JsonReader::is_whole(const Layout& row) const {
  return std::find(whole_rows_.begin(), whole_rows_.end(), &row) != whole_rows_.end();
}

bool JsonReader::takes_scalar(const Layout& layout, char first) const {
  const Kind kind = layout.type.kind;
  if (!is_scalar(kind) || layout.is_json) return false;
  if (first == '"') return !rules_.types_are_guessed || (kind != Kind::boolean && !millrace::is_number(kind));
  if (first == 't' || first == 'f') return kind == Kind::boolean || (kind == Kind::string && layout.in_cell);
  return (is_digit(first) || first == '-') && kind != Kind::boolean && kind != Kind::bytes && kind != Kind::time;
}

void JsonReader::read_padded(std::string_view text, const Layout& layout, void* slot) {
  if (!parser_) parser_ = std::make_unique<Parser>(*this);
  parser_->read(text, layout, slot);
}

void JsonReader::read(std::string_view text, const Layout& layout, void* slot) {
  copy_.clear();
  copy_.raw(text);
  read_padded(copy_.view(), layout, slot);
}

}  // namespace millrace
