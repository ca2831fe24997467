#pragma once

#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/connectors/text/file_source.hpp>

#include <optional>
#include <string>
#include <utility>

/// Lines of text, from and to files. docs/text-io.md has the details.
namespace millrace::TextIO {

struct LineOptions {
  std::optional<std::string> delimiter;
  size_t header_lines = 0;

  FileFormat format() const;
};

/// The settings that read() and read_all() share. Each returns a changed copy.
template <class Transform>
class LineSettings : public FileReadSettings<Transform> {
 public:
  /// Records end at this, in place of LF, CRLF and CR.
  Transform with_delimiter(std::string delimiter) const {
    return with_lines({std::move(delimiter), lines_.header_lines});
  }
  /// Leaves out the first lines of each file.
  Transform with_skip_header_lines(size_t count) const { return with_lines({lines_.delimiter, count}); }
  /// Takes lines as they are, valid UTF-8 or not.
  Transform as_bytes() const { return this->with(&FileReadOptions::checks_utf8, false); }

 protected:
  FileFormat format() const { return lines_.format(); }

 private:
  Transform with_lines(LineOptions lines) const {
    Transform changed = static_cast<const Transform&>(*this);
    static_cast<LineSettings&>(changed).lines_ = std::move(lines);
    return changed;
  }

  LineOptions lines_;
};

class Read : public LineSettings<Read> {
 public:
  explicit Read(std::string pattern) : pattern_(std::move(pattern)) {}

  static std::string_view name() { return "TextIO.Read"; }
  PCollection<std::string> expand(const PBegin& begin) const;

 private:
  std::string pattern_;
};

class ReadAll : public LineSettings<ReadAll> {
 public:
  static std::string_view name() { return "TextIO.ReadAll"; }
  PCollection<std::string> expand(const PCollection<std::string>& patterns) const;
};

class Write : public FileWriteSettings<Write> {
 public:
  explicit Write(std::string prefix) : prefix_(std::move(prefix)) {}

  /// The first line of every file.
  Write with_header(std::string header) const;
  /// Ends each record, in place of LF.
  Write with_delimiter(std::string delimiter) const;

  static std::string_view name() { return "TextIO.Write"; }
  template <Element T>
  PDone expand(const PCollection<T>& input) const {
    write(input, std::is_same_v<T, std::string>);
    return {};
  }

 private:
  void write(const AnyCollection& input, bool holds_strings) const;

  std::string prefix_;
  std::optional<std::string> header_;
  std::string delimiter_ = "\n";
};

/// The lines of the files that `pattern` matches, or of standard input for "-".
inline Read read(std::string pattern) { return Read(std::move(pattern)); }

/// The lines of the files that each input element matches.
inline ReadAll read_all() { return {}; }

/// Writes a line for each element to PREFIX-00000-of-00001, or to standard output for "-".
inline Write write(std::string prefix) { return Write(std::move(prefix)); }

}  // namespace millrace::TextIO
