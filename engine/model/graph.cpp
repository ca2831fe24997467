#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/runtime/column.hpp>

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

namespace millrace {

namespace {

void encode(const std::vector<uint32_t>& ids, Encoder& out) {
  out.varint(ids.size());
  for (const uint32_t id : ids) out.varint(id);
}

}  // namespace

void encode_spec(const CoderSpec& coder, Encoder& out) {
  out.sized(coder.urn);
  out.sized(coder.payload);
  out.varint(coder.components.size());
  for (const CoderSpec& component : coder.components) encode_spec(component, out);
}

bool Graph::is_bounded() const {
  return std::all_of(collections.begin(), collections.end(), [](const auto& collection) { return collection.bounded; });
}

std::string Graph::fingerprint() const {
  Encoder out;
  out.varint(transforms.size());
  for (const TransformNode& transform : transforms) {
    out.sized(transform.name);
    out.sized(transform.urn);
    out.sized(transform.payload);
    for (const auto* ids : {&transform.inputs, &transform.side_inputs, &transform.outputs, &transform.children}) {
      encode(*ids, out);
    }
    out.varint(transform.dead_letters ? *transform.dead_letters + 1 : 0);
  }
  for (const CollectionNode& collection : collections) {
    encode_spec(collection.type->coder(), out);
    out.byte(collection.bounded ? 1 : 0);
    out.sized(to_string(collection.windowing));
  }
  const XXH128_hash_t hash = XXH3_128bits(out.view().data(), out.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace millrace
