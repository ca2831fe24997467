#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>

#include <charconv>

namespace millrace::logs {
namespace {

enum Column : uint8_t { kFacility, kSeverity, kTime, kHost, kApp, kPid, kMessageId, kStructuredData, kMessage };

/// Removes [id name="value"][id ...] or "-" from the front of `rest`.
Cell take_structured_data(std::string_view& rest) {
  size_t size = 0;
  while (size < rest.size() && rest[size] == '[') {
    size = rest.find_first_of("\"]", size);
    while (size != kNone && rest[size] == '"') {
      size = find_unescaped(rest, "\"", size + 1);
      if (size != kNone) size = rest.find_first_of("\"]", size + 1);
    }
    if (size == kNone) throw BadRecord("the line's structured data is never closed");
    ++size;
  }
  if (size == 0) {
    if (const Cell word = take_word(rest); word != "-") refuse_text(word, "is neither structured data nor -");
    return {};
  }
  const Cell data = rest.substr(0, size);
  rest.remove_prefix(rest.substr(size).starts_with(' ') ? size + 1 : size);
  return data;
}

void split_rfc5424(std::string_view rest, std::span<Cell> cells) {
  for (const Column column : {kTime, kHost, kApp, kPid, kMessageId}) {
    const Cell word = take_word(rest);
    if (rest.empty()) throw BadRecord("expected <PRI>1 TIME HOST APP PID MSGID DATA, but the line ends before that");
    if (word != "-") cells[column] = word;
  }
  cells[kStructuredData] = take_structured_data(rest);
  cells[kMessage] = rest.substr(rest.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

/// Removes "app: " or "app[pid]: " from the front of `rest`, if it is there.
void take_tag(std::string_view& rest, std::span<Cell> cells) {
  size_t name = 0;
  while (name < rest.size() && rest[name] != ' ' && rest[name] != ':' && rest[name] != '[') ++name;
  if (name == 0 || name == rest.size() || rest[name] == ' ') return;
  size_t end = name;
  if (rest[name] == '[') {
    end = rest.find_first_of("] ", name);
    if (end == kNone || rest[end] != ']') return;
    cells[kPid] = rest.substr(name + 1, end - name - 1);
    ++end;
  }
  cells[kApp] = rest.substr(0, name);
  rest.remove_prefix(end);
  if (rest.starts_with(':')) rest.remove_prefix(1);
  if (rest.starts_with(' ')) rest.remove_prefix(1);
}

void split_rfc3164(std::string_view rest, std::span<Cell> cells) {
  size_t size = yearless_time_size(rest);
  if (size == 0 && rest.size() > 10 && is_digit(rest[0]) && rest[4] == '-' && rest[10] == 'T') {
    size = std::min(rest.size(), rest.find(' '));
  }
  if (size == 0 || (size < rest.size() && rest[size] != ' ')) {
    throw BadRecord("expected a syslog line, which starts with a time such as Jan 31 13:05:09 or 2024-01-31T13:05:09Z");
  }
  cells[kTime] = rest.substr(0, size);
  rest.remove_prefix(std::min(rest.size(), size + 1));
  // A message from the machine itself may have no host. An IPv6 address can end in two colons, but not in one.
  const Cell word = rest.substr(0, rest.find(' '));
  if (!word.empty() && (!word.ends_with(':') || word.ends_with("::"))) cells[kHost] = take_word(rest);
  take_tag(rest, cells);
  cells[kMessage] = rest;
}

class SyslogSplitter final : public Splitter {
 public:
  void split(std::string_view line, std::span<Cell> cells) override {
    if (line.starts_with('<')) take_priority(line, cells);
    line.starts_with("1 ") ? split_rfc5424(line.substr(2), cells) : split_rfc3164(line, cells);
  }

 private:
  void take_priority(std::string_view& line, std::span<Cell> cells) {
    constexpr unsigned kHighest = 191;
    unsigned priority = 0;
    const auto [end, error] = std::from_chars(line.begin() + 1, line.end(), priority);
    if (error != std::errc() || end == line.end() || *end != '>' || priority > kHighest) {
      refuse_text(line, "does not start with a priority from <0> to <191>");
    }
    cells[kFacility] = facility_ = std::to_string(priority / 8);
    cells[kSeverity] = severity_ = std::to_string(priority % 8);
    line = {end + 1, line.end()};
  }

  std::string facility_;
  std::string severity_;
};

}  // namespace
}  // namespace millrace::logs

namespace millrace {

LogFormat LogFormat::syslog() {
  const FieldType text = FieldType::optional(Kind::string);
  return {"syslog",
          {{"facility", FieldType::optional(Kind::int32)},
           {"severity", FieldType::optional(Kind::int32)},
           {"ts", FieldType::optional(Kind::timestamp)},
           {"host", text},
           {"app", text},
           {"pid", text},
           {"msgid", text},
           {"structured_data", text},
           {"message", Kind::string}},
          [](const Schema& /*columns*/) { return std::make_unique<logs::SyslogSplitter>(); }};
}

}  // namespace millrace
