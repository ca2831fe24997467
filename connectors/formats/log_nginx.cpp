#include <millrace/connectors/formats/log_template.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

using logs::kNone;
using logs::Template;

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

[[noreturn]] void refuse(std::string_view fault) { throw GraphError(fmt::format("the nginx log_format {}", fault)); }

/// The words of a directive in nginx.conf, without their quotes.
std::vector<std::string> words_of(std::string_view directive) {
  std::vector<std::string> words;
  for (size_t at = directive.find_first_not_of(kBlanks); at != kNone && directive[at] != ';';
       at = directive.find_first_not_of(kBlanks, at)) {
    if (directive[at] == '#') {
      at = directive.find('\n', at);
      continue;
    }
    const bool is_quoted = directive[at] == '\'' || directive[at] == '"';
    const size_t start = is_quoted ? at + 1 : at;
    const size_t end = is_quoted ? logs::find_unescaped(directive, directive.substr(at, 1), start)
                                 : directive.find_first_of(" \t\r\n;", start);
    if (is_quoted && end == kNone) refuse("has a quote that is never closed");
    std::string scratch;
    words.emplace_back(logs::unescape(directive.substr(start, end - start), scratch));
    at = is_quoted ? end + 1 : end;
  }
  return words;
}

/// `text` itself, unless it is a whole directive.
std::string format_string(std::string_view text, Template& format) {
  if (!text.substr(std::min(text.size(), text.find_first_not_of(kBlanks))).starts_with("log_format")) {
    return std::string(text);
  }
  const std::vector<std::string> words = words_of(text);
  std::string joined;
  for (size_t i = 2; i < words.size(); ++i) {
    if (i == 2 && words[i].starts_with("escape=")) {
      format.has_escapes = words[i] != "escape=none";
    } else {
      joined += words[i];
    }
  }
  return joined;
}

/// Removes $name or ${name} from the front of `rest`.
std::string_view take_variable(std::string_view& rest) {
  const bool has_braces = rest.starts_with("${");
  rest.remove_prefix(has_braces ? 2 : 1);
  const std::string_view name = rest.substr(0, rest.find_first_not_of(kNameLetters));
  rest.remove_prefix(name.size());
  if (name.empty() || (has_braces && !rest.starts_with('}'))) refuse("has a $ that starts no variable");
  if (has_braces) rest.remove_prefix(1);
  return name;
}

std::string take_text(std::string_view& rest) {
  std::string text(rest.substr(0, rest.find('$')));
  rest.remove_prefix(text.size());
  return text;
}

FieldType type_of(std::string_view variable) {
  if (variable == "time_local" || variable == "time_iso8601" || variable == "msec") return Kind::timestamp;
  if (variable == "status") return Kind::int32;
  if (variable == "request_time") return FieldType::optional(Kind::float64);
  for (const std::string_view count : {"body_bytes_sent", "bytes_sent", "request_length", "connection",
                                       "connection_requests", "remote_port", "server_port", "pid"}) {
    if (variable == count) return FieldType::optional(Kind::int64);
  }
  return FieldType::optional(Kind::string);
}

/// A time has spaces, colons and dashes of its own.
size_t min_size_of(std::string_view variable) {
  if (variable == "time_local") return std::string_view("31/Jan/2024:13:05:09 +0000").size();
  return variable == "time_iso8601" ? std::string_view("2024-01-31T13:05:09+00:00").size() : 0;
}

size_t add_column(const std::string& name, std::vector<Field>& columns) {
  const auto found = std::find_if(columns.begin(), columns.end(), [&](const Field& f) { return f.name == name; });
  const auto index = static_cast<size_t>(found - columns.begin());
  if (found == columns.end()) columns.push_back({name, type_of(name)});
  return index;
}

}  // namespace

LogFormat LogFormat::nginx(std::string_view log_format) {
  Template format;
  const std::string text = format_string(log_format, format);
  format.shape = printable(text);
  std::string_view rest = text;
  format.start = take_text(rest);
  std::vector<Field> columns;
  std::optional<size_t> request;
  while (!rest.empty()) {
    std::string name(take_variable(rest));
    while (rest.starts_with('$')) (name += '_') += take_variable(rest);
    const size_t column = add_column(name, columns);
    if (name == "request") request = column;
    std::string end = take_text(rest);
    const bool is_list = name.starts_with("upstream_") && end == " ";
    format.values.push_back({column, std::move(end), columns[column].type.nullable, min_size_of(name), is_list});
  }
  if (columns.empty()) refuse("has no $variable");
  if (request) {
    format.request = {*request, columns.size()};
    for (const char* part : {"method", "path", "protocol"}) {
      const size_t next = columns.size();
      if (add_column(part, columns) != next) refuse(fmt::format("has ${}, which is also a part of $request", part));
    }
  }
  LogFormat result(fmt::format("nginx {} escapes={}", text, format.has_escapes), Schema(std::move(columns)),
                   [format](const Schema& schema) { return logs::template_splitter(format, schema); });
  return result.with_rules({.epoch_unit = std::chrono::seconds(1)});
}

}  // namespace millrace
