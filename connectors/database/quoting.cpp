#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/http/url.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <algorithm>

namespace millrace::database {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// Between two of `quote`, with each of the characters in `doubled` twice.
std::string enclose(std::string_view text, char quote, std::string_view doubled) {
  std::string quoted(1, quote);
  for (const char c : text) {
    quoted.append(doubled.find(c) != kNone ? 2 : 1, c);
  }
  return quoted + quote;
}

void refuse_nul(std::string_view text) {
  if (text.find('\0') != kNone) throw Error(fmt::format("\"{}\" holds a NUL, which SQL text cannot", printable(text)));
}

/// Just past the quote that closes the one at `at`, or kNone.
size_t end_of_quoted(std::string_view sql, size_t at, bool has_escapes = false) {
  const char quote = sql[at];
  for (++at; at < sql.size(); ++at) {
    if (sql[at] == quote && (at + 1 == sql.size() || sql[at + 1] != quote)) return at + 1;
    if (sql[at] == quote || (has_escapes && sql[at] == '\\')) ++at;
  }
  return kNone;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || (c & 0x80) != 0; }

size_t end_of_comment(std::string_view sql, size_t at, bool nests) {
  for (int depth = 0; at < sql.size();) {
    const std::string_view pair = sql.substr(at, 2);
    const int step = pair == "*/" ? -1 : pair == "/*" && (nests || depth == 0) ? 1 : 0;
    at += step != 0 ? 2 : 1;
    if ((depth += step) == 0) return at;
  }
  return kNone;
}

/// Just past the word, string, quoted name, comment, placeholder or other character at `at`.
size_t end_of_token(std::string_view sql, size_t at, bool is_postgres) {
  const std::string_view rest = sql.substr(at);
  const auto run = [&](auto belongs) {
    return static_cast<size_t>(std::find_if_not(sql.begin() + at + 1, sql.end(), belongs) - sql.begin());
  };
  if (rest[0] == '\'' || rest[0] == '"') return end_of_quoted(sql, at);
  if (is_postgres && (rest.starts_with("E'") || rest.starts_with("e'"))) return end_of_quoted(sql, at + 1, true);
  if (rest.starts_with("--")) return sql.find_first_of("\r\n", at);
  if (rest.starts_with("/*")) return end_of_comment(sql, at, is_postgres);
  if (is_letter(rest[0])) return run([](char c) { return is_letter(c) || is_digit(c) || c == '$'; });
  if (rest[0] != '$') return at + 1;
  if (rest.size() > 1 && is_digit(rest[1])) return run(is_digit);
  const size_t tag_end = run([](char c) { return is_letter(c) || is_digit(c); });
  if (tag_end == sql.size() || sql[tag_end] != '$') return tag_end;
  const std::string_view tag = sql.substr(at, tag_end + 1 - at);
  const size_t closing = sql.find(tag, tag_end + 1);
  return closing == kNone ? kNone : closing + tag.size();
}

}  // namespace

std::string server_time(std::string text, bool is_postgres) {
  if (const size_t letter = text.find('T'); letter != kNone) text[letter] = ' ';
  if (text.ends_with('Z')) text.pop_back();
  if (text.starts_with('+')) text.erase(0, 1);
  if (!is_postgres || text.ends_with("infinity") || !(text.starts_with('-') || text.starts_with("0000"))) return text;
  if (text.starts_with('-')) text.erase(0, 1);
  const size_t dash = text.find('-');
  return fmt::format("{:04}{} BC", http::parse_number(text.substr(0, dash)).value_or(0) + 1, text.substr(dash));
}

std::string quote_name(std::string_view name) {
  refuse_nul(name);
  return enclose(name, '"', "\"");
}

std::vector<std::string> split_table_name(std::string_view table) {
  std::vector<std::string> parts;
  for (size_t at = 0; at <= table.size();) {
    std::string& part = parts.emplace_back();
    size_t end = table.substr(at).starts_with('"') ? end_of_quoted(table, at) : kNone;
    if (end != kNone && (end == table.size() || table[end] == '.')) {
      for (size_t i = at + 1; i + 1 < end; i += table[i] == '"' ? 2 : 1) part += table[i];
    } else {
      end = std::min(table.find('.', at), table.size());
      part = table.substr(at, end - at);
    }
    if (part.empty() || parts.size() > 3) {
      throw Error(fmt::format("\"{}\" is not a table's name, which is [[CATALOG.]SCHEMA.]TABLE", printable(table)));
    }
    at = end + 1;
  }
  return parts;
}

std::string quote_table(const DatabaseConnection& connection, std::string_view table) {
  const std::vector<std::string> parts = split_table_name(table);
  std::string quoted = parts.size() == 1 && !connection.schema.empty() ? quote_name(connection.schema) : "";
  for (const std::string& part : parts) quoted += (quoted.empty() ? "" : ".") + quote_name(part);
  return quoted;
}

std::string quote_text(DatabaseKind kind, std::string_view text) {
  if (kind == DatabaseKind::postgresql) refuse_nul(text);
  // This form means the same whatever standard_conforming_strings says.
  if (kind == DatabaseKind::postgresql && text.find('\\') != kNone) return 'E' + enclose(text, '\'', "'\\");
  return enclose(text, '\'', "'");
}

std::string quote_value(DatabaseKind kind, const Layout& layout, const void* slot) {
  const void* const content = layout.view(slot);
  if (content == nullptr) return "NULL";
  if (!is_scalar(layout.type.kind)) throw Error("a " + to_string(layout.type) + " cannot be a value in a query");
  const bool is_postgres = kind == DatabaseKind::postgresql;
  Encoder buffer;
  if (Encoder scratch; layout.type.kind == Kind::bytes) {
    write_hex(layout.load_bytes(content, scratch), buffer);
  } else {
    write_scalar(layout, content, buffer);
  }
  const std::string text(buffer.view());
  switch (layout.type.kind) {
    case Kind::string:
      return quote_text(kind, text);
    case Kind::bytes:
      return is_postgres ? "pg_catalog.decode('" + text + "', 'hex')" : "X'" + text + '\'';
    case Kind::float32:
      return "REAL '" + text + '\'';
    case Kind::float64:
      return (is_postgres ? "FLOAT8 '" : "DOUBLE '") + text + '\'';
    case Kind::decimal:
      return "DECIMAL '" + text + '\'';
    case Kind::date:
      return "DATE '" + server_time(text, is_postgres) + '\'';
    case Kind::time:
      return "TIME '" + text + '\'';
    case Kind::timestamp:
      return "TIMESTAMP '" + server_time(text, is_postgres) + '\'';
    default:
      // After another minus, a bare one would start a comment.
      return text.starts_with('-') ? '(' + text + ')' : text;
  }
}

std::string quote_value(DatabaseKind kind, const Value& value) {
  return std::visit(
      [&]<class T>(const T& held) -> std::string {
        if constexpr (std::same_as<T, std::monostate>) {
          return "NULL";
        } else if constexpr (std::same_as<T, Value::Array> || std::same_as<T, Value::Map> || std::same_as<T, Row>) {
          throw Error("an array, a map or a row cannot be a value in a query");
        } else {
          return quote_value(kind, layout_of<T>(), &held);
        }
      },
      value.data());
}

std::string bind_values(DatabaseKind kind, std::string_view sql, std::span<const Value> values) {
  std::string bound;
  std::vector<bool> is_used(values.size());
  for (size_t at = 0; at < sql.size();) {
    const std::string_view token = sql.substr(at, end_of_token(sql, at, kind == DatabaseKind::postgresql) - at);
    at += token.size();
    const std::optional<uint64_t> number = token[0] == '$' ? http::parse_number(token.substr(1)) : std::nullopt;
    if (!number) {
      bound += token;
    } else if (*number == 0 || *number > values.size()) {
      throw Error(fmt::format("there is no value for {}", token));
    } else {
      is_used[*number - 1] = true;
      bound += '(' + quote_value(kind, values[*number - 1]) + ')';
    }
  }
  if (const auto unused = std::find(is_used.begin(), is_used.end(), false); unused != is_used.end())
    throw Error(fmt::format("a value was given for ${}, which the SQL does not have", unused - is_used.begin() + 1));
  return bound;
}

}  // namespace millrace::database
