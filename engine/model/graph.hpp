#pragma once

#include <millrace/engine/coders/coder.hpp>
#include <millrace/windowing/strategy.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

class ElementType;
struct Implementation;

using CollectionId = uint32_t;
using TransformId = uint32_t;

namespace urn {
inline constexpr std::string_view kImpulse = "beam:transform:impulse:v1";
inline constexpr std::string_view kParDo = "beam:transform:pardo:v1";
inline constexpr std::string_view kGroupByKey = "beam:transform:group_by_key:v1";
inline constexpr std::string_view kFlatten = "beam:transform:flatten:v1";
inline constexpr std::string_view kWindowInto = "beam:transform:window_into:v1";
inline constexpr std::string_view kTestStream = "beam:transform:teststream:v1";
inline constexpr std::string_view kCombinePerKey = "beam:transform:combine_per_key:v1";
}  // namespace urn

struct CollectionNode {
  CollectionId id = 0;
  std::shared_ptr<const ElementType> type;
  bool bounded = true;
  /// False for endless input whose timestamps and watermark mean nothing yet, so that no window of it could close.
  bool has_event_time = true;
  WindowingStrategy windowing;
};

struct TransformNode {
  TransformId id = 0;
  /// Unique and the same in every run, such as "CountWords/Count". State, metrics and workers go by it.
  std::string name;
  /// Empty for a composite that runners know nothing about.
  std::string urn;
  /// The configuration that decides what it computes. Never a secret or an address in memory.
  std::string payload;
  std::vector<CollectionId> inputs;
  std::vector<CollectionId> side_inputs;
  std::vector<CollectionId> outputs;
  /// Where its rejects go, if not to the job directory.
  std::optional<CollectionId> dead_letters;
  std::optional<TransformId> parent;
  std::vector<TransformId> children;
  /// Every primitive has one. A composite that has one runs as that on the embedded engine, in place of its children.
  std::shared_ptr<const Implementation> implementation;
};

/// A pipeline as data, shaped like Beam's Runner API. Ids are indexes. A transform comes before its children, and after
/// the transforms that make its inputs.
struct Graph {
  std::vector<TransformNode> transforms;
  std::vector<CollectionNode> collections;
  /// The answers of GraphBuilder::learn(), by question.
  std::map<std::string, std::string> learned;

  bool is_bounded() const;
  /// 32 hex digits that are equal in two processes if they built the same graph. It does not cover the code of
  /// functions, or what they capture.
  std::string fingerprint() const;
};

/// For payloads and the fingerprint.
void encode_spec(const CoderSpec& coder, Encoder& out);

}  // namespace millrace
