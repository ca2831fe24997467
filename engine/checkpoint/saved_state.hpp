#pragma once

#include <millrace/engine/checkpoint/segment.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace millrace {

/// A stage's part of a checkpoint.
struct SavedState {
  /// Written whole into every checkpoint, so keep it small. Leave it and `segments` empty if there is nothing that an
  /// edit of the pipeline could lose.
  Encoder bytes;
  std::vector<SegmentPtr> segments;

  // These run on the checkpoint's thread while the job goes on, and are over before the next save() and before the
  // stage is destroyed. What they throw fails the job.

  /// Makes durable what `bytes` refers to, such as staged output.
  std::function<void()> before_durable;
  /// Commits output. A crash may come first or half-way, so Stage::restore() must do the same, and twice must be as
  /// once.
  std::function<void()> after_durable;
  /// Work that can wait until all output is committed, such as merging segments.
  std::function<void()> housekeeping;
};

/// What a stage's saved state depends on, by the names that an error would use: {"windowing", "..."}. A checkpoint is
/// refused if any of it has changed.
using StateSignature = std::map<std::string, std::string>;

}  // namespace millrace
