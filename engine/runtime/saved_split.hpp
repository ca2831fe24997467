#pragma once

#include <millrace/engine/coders/bytes.hpp>
#include <millrace/windowing/pane.hpp>
#include <millrace/windowing/window.hpp>

#include <optional>
#include <string>

namespace millrace {

/// One split in a checkpoint. A source's stage saves one segment, with these end to end. It borrows its bytes.
struct SavedSplit {
  uint64_t id = 0;
  /// Of the element that it was made from.
  Timestamp timestamp;
  Window window;
  PaneInfo pane;
  /// If so, `bytes` is what Split::save() wrote. If not, it is the encoded element, of whose splits this is number
  /// `ordinal`.
  bool can_replay = false;
  std::string_view bytes;
  size_t ordinal = 0;

  void encode(Encoder& out) const;
  static SavedSplit decode(Decoder& in);
};

/// How far a checkpoint has got in one file or partition, for those who look at it from outside the job.
struct InputPosition {
  /// A path or a topic.
  std::string input;
  std::optional<int32_t> partition;
  /// Of the next byte or record to read.
  std::optional<int64_t> offset;
  std::string words;
};

}  // namespace millrace
