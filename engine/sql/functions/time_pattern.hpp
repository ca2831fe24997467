#pragma once

#include <millrace/engine/sql/functions/calendar.hpp>

namespace millrace::sql {

/// A pattern such as `yyyy-MM-dd'T'HH:mm`, with the letters of Java's DateTimeFormatter and English names.
class TimePattern {
 public:
  /// Throws BadRecord if it is malformed.
  explicit TimePattern(std::string_view pattern);

  /// All microseconds in one stretch of this length, counted from 1970, have the same text.
  int64_t resolution() const { return resolution_; }
  void write(int64_t micros, Encoder& out) const;
  /// Empty unless all of `text` fits the pattern and names a time that exists. Fields left out are those of 1970.
  std::optional<int64_t> read(std::string_view text) const;

 private:
  /// A letter so many times, or without one plain text.
  struct Part {
    char letter = 0;
    size_t count = 0;
    std::string text;
  };
  class Reader;

  void add_field(char letter, size_t count);
  void add_text(char character);

  std::vector<Part> parts_;
  int64_t resolution_ = kDay;
};

}  // namespace millrace::sql
