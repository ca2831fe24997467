#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/windowing/time.hpp>

#include <string>
#include <vector>

namespace millrace {

/// The aspects of a StateSignature whose names begin like this may be added by an edit, since they start empty.
inline constexpr std::string_view kCellAspect = "state cell ";

/// One transform in a checkpoint.
struct SavedNode {
  std::string name;
  StateSignature signature;
  Timestamp input_watermark = Timestamp::min();
  Timestamp output_watermark = Timestamp::min();
  SavedState state;

  bool holds_state() const { return state.bytes.size() > 0 || !state.segments.empty(); }
};

/// A whole checkpoint. docs/checkpoints.md has the format.
struct Manifest {
  /// Random, and new at each fresh start.
  std::string job_id;
  uint64_t next_split = 0;
  SavedState rejects;
  std::vector<SavedNode> nodes;
  /// Graph::learned.
  StateSignature learned;

  std::vector<const SavedState*> states() const;
};

/// Two checkpoints that differ only in how far their watermarks have got are as good as each other.
enum class Watermarks : uint8_t { all, only_final };

/// Segments that are still in memory go into the bytes; the others are referred to. Their places, which must stay on
/// disk for as long as these bytes do, are appended to `places`.
Encoder encode_manifest(const Manifest& manifest, std::vector<SegmentPlace>& places,
                        Watermarks watermarks = Watermarks::all);
/// Throws Error, saying what is wrong, for bytes that are damaged or of a newer format. Without a store, segments
/// that lie in other files are left out.
Manifest decode_manifest(std::string_view bytes, SegmentStore* store);

/// A segment that lies in the file state-`file`.
struct SegmentReference {
  uint64_t file = 0;
  uint64_t offset = 0;
  size_t size = 0;
  uint64_t checksum = 0;
};
/// The same, where `find` gives those segments, or null to leave one out.
Manifest decode_manifest(std::string_view bytes, FunctionRef<SegmentPtr(const SegmentReference&)> find);

}  // namespace millrace
