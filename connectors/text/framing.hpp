#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// How a file's bytes divide into records. Thread-safe. kPadding readable bytes follow all bytes that it is given.
class Framing {
 public:
  /// How far a search has come, so that it can go on when more bytes arrive. A record starts with the default.
  struct Scan {
    /// The bytes before this hold no part of a terminator that is yet to be found, and are not looked at again.
    size_t offset = 0;
    /// The framing's own, such as whether a quote is open.
    uint32_t state = 0;
  };

  /// Where the bytes that end a record are.
  struct Terminator {
    size_t begin;
    size_t end;
  };

  virtual ~Framing() = default;

  /// Finds the first terminator from `scan` on and moves `scan` past it, or else as far as it can. A terminator that
  /// more bytes could lengthen, such as a final CR, is not found.
  virtual std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const = 0;

  /// As find_next() until it fails. Returns the end of the last terminator, or 0.
  virtual size_t find_last(std::string_view bytes, Scan& scan) const;

  /// Moves records, less their terminators, from the front of `bytes` to `records` until either runs out, and returns
  /// their count. `bytes` holds whole records, of which the last needs no terminator.
  virtual size_t split(std::string_view& bytes, std::span<std::string_view> records) const = 0;

  /// For `bytes` that hold no terminator: where their record ends if no more of it comes for a while. 0 if only a
  /// terminator can end one.
  virtual size_t provisional_end(std::string_view /*bytes*/) const { return 0; }

  /// How many lines end in `bytes`, for the line numbers in messages. By default LF, CRLF and CR end one.
  virtual size_t count_lines(std::string_view bytes) const;

  /// A search that starts this many bytes before any offset finds the first record at or after it, which lets one file
  /// be read in parallel. Nothing if records can be found only from the start of the file.
  virtual std::optional<size_t> look_behind() const { return std::nullopt; }
};

/// Records end at LF, CRLF or a lone CR.
std::shared_ptr<const Framing> line_framing();

/// Records end at `delimiter` only, matched from the left. Throws GraphError if it is empty.
std::shared_ptr<const Framing> delimiter_framing(std::string delimiter);

/// A record is a line in whose first 4 KiB the regular expression `start` finds a match, and the lines up to the next
/// such one. Throws PatternError if that is malformed.
std::shared_ptr<const Framing> multiline_framing(const std::string& start);

}  // namespace millrace
