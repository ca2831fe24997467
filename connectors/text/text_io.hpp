#pragma once

#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/connectors/text/file_source.hpp>

#include <optional>
#include <string>
#include <utility>

namespace millrace {

/// A record, and where in which file it starts.
struct FileLine {
  std::string file;
  int64_t offset = 0;
  std::string text;

  auto operator<=>(const FileLine&) const = default;
};
BOOST_DESCRIBE_STRUCT(FileLine, (), (file, offset, text))

}  // namespace millrace

/// Lines of text, from and to files. docs/text-io.md has the details.
namespace millrace::TextIO {

struct LineOptions {
  std::optional<std::string> delimiter;
  size_t header_lines = 0;
  std::optional<std::string> record_start;

  FileFormat format(bool with_origin = false) const;
};

/// What with_origin() makes of read() or read_all().
class ReadWithOrigin {
 public:
  ReadWithOrigin(std::optional<std::string> pattern, FileReadOptions options, LineOptions lines)
      : pattern_(std::move(pattern)), options_(std::move(options)), lines_(std::move(lines)) {}

  std::string_view name() const { return pattern_ ? "TextIO.Read" : "TextIO.ReadAll"; }
  PCollection<FileLine> expand(const PBegin& begin) const;
  PCollection<FileLine> expand(const PCollection<std::string>& patterns) const;

 private:
  std::optional<std::string> pattern_;
  FileReadOptions options_;
  LineOptions lines_;
};

/// The settings that read() and read_all() share. Each returns a changed copy.
template <class Transform>
class LineSettings : public FileReadSettings<Transform> {
 public:
  /// Records end at this, in place of LF, CRLF and CR.
  Transform with_delimiter(std::string delimiter) const {
    return with_lines({std::move(delimiter), lines_.header_lines, lines_.record_start});
  }
  /// A record is a line in which the regular expression `start` finds a match, and the lines up to the next such one.
  /// A followed file's last record is taken as complete once the file has not grown for `timeout`.
  Transform with_multiline(std::string start, Duration timeout = std::chrono::seconds(1)) const {
    const Transform timed = this->with(&FileReadOptions::record_timeout, timeout);
    return static_cast<const LineSettings&>(timed).with_lines(
        {lines_.delimiter, lines_.header_lines, std::move(start)});
  }
  /// Leaves out the first lines of each file.
  Transform with_skip_header_lines(size_t count) const {
    return with_lines({lines_.delimiter, count, lines_.record_start});
  }
  /// Takes lines as they are, valid UTF-8 or not.
  Transform as_bytes() const { return this->with(&FileReadOptions::checks_utf8, false); }

 protected:
  const LineOptions& line_options() const { return lines_; }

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

  /// Gives a FileLine for each record. It comes after the other settings.
  ReadWithOrigin with_origin() const { return {pattern_, read_options(), line_options()}; }

  static std::string_view name() { return "TextIO.Read"; }
  PCollection<std::string> expand(const PBegin& begin) const;

 private:
  std::string pattern_;
};

class ReadAll : public LineSettings<ReadAll> {
 public:
  ReadWithOrigin with_origin() const { return {std::nullopt, read_options(), line_options()}; }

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
