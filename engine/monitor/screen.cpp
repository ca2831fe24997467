#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/monitor/screen.hpp>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace millrace::monitor {

namespace {

constexpr Screen::Size kUsualSize{24, 80};
constexpr const char* kClearLine = "\r\x1b[K";

bool turns_direction(utf8proc_int32_t code) {
  return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

/// Takes the first character off `text`, which is valid UTF-8.
Shown take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(character.size());
  if (!turns_direction(code)) return {std::string(character), static_cast<size_t>(utf8proc_charwidth(code))};
  const std::string escape = fmt::format("\\u{:04x}", code);
  return {escape, escape.size()};
}

}  // namespace

Shown show(std::string_view text, size_t most) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (text.size() <= most && std::all_of(text.begin(), text.end(), is_plain)) return {std::string(text), text.size()};
  const std::string escaped = printable(text);
  Shown shown;
  // As much as leaves room for the ellipsis.
  size_t short_size = 0;
  size_t short_width = 0;
  for (std::string_view rest = escaped; !rest.empty();) {
    const Shown next = take_character(rest);
    shown.text += next.text;
    shown.width += next.width;
    if (shown.width > most) return {shown.text.substr(0, short_size) + "…", short_width + 1};
    if (shown.width == most) continue;
    short_size = shown.text.size();
    short_width = shown.width;
  }
  return shown;
}

bool Screen::can_redraw(int descriptor) {
  const char* const kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

Screen::Size Screen::size(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return kUsualSize;
  return {size.ws_row, size.ws_col};
}

std::string Screen::eraser() const {
  return drawn_.empty() ? "" : fmt::format("\r\x1b[{}A\x1b[J", std::count(drawn_.begin(), drawn_.end(), '\n'));
}

void Screen::put(const std::string& text) const {
  if (text.empty()) return;
  FILE* const stream = descriptor_ == STDOUT_FILENO ? stdout : stderr;
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

void Screen::draw(int descriptor, const std::vector<std::string>& lines) {
  std::string text;
  const size_t columns = size(descriptor).columns;
  for (const std::string& line : lines) text += show(line, columns).text + '\n';
  const std::lock_guard lock(mutex_);
  if (text == drawn_) return;
  descriptor_ = descriptor;
  hide_status();
  put(eraser() + text);
  drawn_ = std::move(text);
  show_status();
}

void Screen::keep() {
  const std::lock_guard lock(mutex_);
  drawn_.clear();
}

void Screen::erase() {
  const std::lock_guard lock(mutex_);
  hide_status();
  put(eraser());
  drawn_.clear();
  show_status();
}

void Screen::set_status(std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (line.empty()) hide_status();
  status_ = line;
  show_status();
}

void Screen::forget_status() {
  const std::lock_guard lock(mutex_);
  status_.clear();
}

void Screen::hide_status() const {
  if (!status_.empty()) std::fputs(kClearLine, stderr);
}

// The line fills the row and has no line break. So whatever is printed behind our back begins on a new row, and we
// never erase it. Below other lines there must instead be room for an echoed ^C, or we would lose count of the rows.
void Screen::show_status() const {
  if (status_.empty()) return;
  const size_t columns = size(STDERR_FILENO).columns;
  const size_t width = drawn_.empty() ? columns : std::max<size_t>(columns, 6) - 5;
  const Shown shown = show(status_, width);
  std::fputs((kClearLine + shown.text + std::string(width - shown.width, ' ')).c_str(), stderr);
}

void Screen::above(FunctionRef<void()> print) {
  const std::lock_guard lock(mutex_);
  hide_status();
  put(eraser());
  print();
  put(drawn_);
  show_status();
}

LogSink Screen::log_sink() {
  return [this](const LogRecord& record) {
    above([&] { standard_error_.write(record.level, record.transform, record.message); });
  };
}

}  // namespace millrace::monitor
