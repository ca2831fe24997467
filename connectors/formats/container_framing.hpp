#pragma once

#include <millrace/connectors/formats/container_log_io.hpp>

namespace millrace::logs {

/// Docker cuts a line only when it has this many bytes. A shorter text without a line end is the last of its run.
inline constexpr size_t kDockerPartSize = 16384;

/// One line of a container's log file: a line of the container's output, or a part of one. It borrows its text.
struct ContainerLine {
  std::string_view time;
  bool is_stderr = false;
  /// A later line of the same stream goes on where this one ends.
  bool is_partial = false;
  std::string_view text;
};

/// Empty unless the line is TIME STREAM TAGS TEXT.
std::optional<ContainerLine> split_cri_line(std::string_view line);

/// A record is a run of lines after which neither stream is in the middle of a split line: nearly always a single one.
/// So no position that a checkpoint holds lies between the parts of a line, and joining them needs no state.
std::shared_ptr<const Framing> container_framing(ContainerFormat format);

}  // namespace millrace::logs
