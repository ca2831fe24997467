#pragma once

#include <string_view>

// Notes are aspects of a StateSignature that a checkpoint and a pipeline need not both have. So a stage can gain one
// and still open the checkpoints of earlier releases.

namespace millrace {

inline constexpr std::string_view kNoteAspect = "note: ";

/// Digests of the values that a source holds. Where both sides have them the first must agree, and so must the second
/// while the source has a position among those values.
inline constexpr const char* kValuesNote = "note: values";
inline constexpr const char* kOrderNote = "note: order of values";

/// An edit of the pipeline can lose nothing of the stage while it saves no segments, whatever its bytes are.
inline constexpr const char* kDataInSegmentsNote = "note: data is in segments";

}  // namespace millrace
