#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/base/log.hpp>

#include <mutex>
#include <string>
#include <vector>

namespace millrace::monitor {

/// Text that is harmless to a terminal, and how many columns it takes there.
struct Shown {
  std::string text;
  size_t width = 0;
};
/// Control characters, those that change the direction of writing and bytes that are not UTF-8 become escapes. Text
/// that is wider than `most` is cut, and ends in an ellipsis.
Shown show(std::string_view text, size_t most = SIZE_MAX);

/// Lines at the bottom of a terminal that are redrawn in place, below all that is printed for good. Any thread may call
/// it.
class Screen {
 public:
  struct Size {
    size_t rows;
    size_t columns;
  };
  /// Whether `descriptor` is a terminal that can move its cursor.
  static bool can_redraw(int descriptor);
  static Size size(int descriptor);

  /// Takes the place of what was drawn last. Lines are cut to the width.
  void draw(int descriptor, const std::vector<std::string>& lines);
  /// Leaves what is drawn where it is.
  void keep();
  void erase();
  /// One more line, on standard error, below the others. The empty text removes it.
  void set_status(std::string_view line);
  /// For when the cursor is no longer ours.
  void forget_status();
  /// Calls `print`, which writes whole lines, with what is drawn out of its way.
  void above(FunctionRef<void()> print);
  /// Writes a log to standard error that way. It must not outlive the screen.
  LogSink log_sink();

 private:
  std::string eraser() const;
  void put(const std::string& text) const;
  void hide_status() const;
  void show_status() const;

  std::mutex mutex_;
  int descriptor_ = -1;
  std::string drawn_;
  std::string status_;
  Logger standard_error_{LogLevel::debug};
};

}  // namespace millrace::monitor
