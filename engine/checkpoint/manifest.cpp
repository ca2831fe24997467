#include <millrace/engine/checkpoint/manifest.hpp>

#include <xxhash.h>

namespace millrace {

namespace {

constexpr std::string_view kMagic = "millrace checkpoint\n";
constexpr uint64_t kFormatVersion = 1;
constexpr size_t kChecksumSize = 8;

void encode_state(const SavedState& state, Encoder& out, std::vector<SegmentPlace>& places) {
  out.sized(state.bytes.view());
  out.varint(state.segments.size());
  for (const SegmentPtr& segment : state.segments) {
    const SegmentPlace place = segment->place();
    out.varint(place.file ? SegmentStore::number_of(*place.file) : 0);
    if (!place.file) {
      out.sized(segment->read()->view());
      continue;
    }
    out.varint(place.offset);
    out.varint(segment->size());
    out.big_endian64(place.checksum);
    places.push_back(place);
  }
}

using FindSegment = FunctionRef<SegmentPtr(const SegmentReference&)>;

void decode_state(Decoder& in, SavedState& state, FindSegment find) {
  state.bytes.raw(in.sized());
  for (uint64_t count = in.varint(); count > 0; --count) {
    const uint64_t file = in.varint();
    if (file == 0) {
      Encoder bytes;
      bytes.raw(in.sized());
      state.segments.push_back(std::make_shared<const Segment>(std::move(bytes)));
      continue;
    }
    if (SegmentPtr segment = find({file, in.varint(), in.varint(), in.big_endian64()}))
      state.segments.push_back(std::move(segment));
  }
}

void encode_pairs(const StateSignature& pairs, Encoder& out) {
  out.varint(pairs.size());
  for (const auto& [name, value] : pairs) {
    out.sized(name);
    out.sized(value);
  }
}

StateSignature decode_pairs(Decoder& in) {
  StateSignature pairs;
  for (uint64_t left = in.varint(); left > 0; --left) {
    std::string& value = pairs[std::string(in.sized())];
    value = in.sized();
  }
  return pairs;
}

Timestamp decode_time(Decoder& in) { return Timestamp::from_millis(static_cast<int64_t>(in.varint())); }

}  // namespace

std::vector<const SavedState*> Manifest::states() const {
  std::vector<const SavedState*> all{&rejects};
  for (const SavedNode& node : nodes) all.push_back(&node.state);
  return all;
}

Encoder encode_manifest(const Manifest& manifest, std::vector<SegmentPlace>& places, Watermarks watermarks) {
  Encoder out;
  out.raw(kMagic);
  out.varint(kFormatVersion);
  out.sized(manifest.job_id);
  out.varint(manifest.next_split);
  encode_state(manifest.rejects, out, places);
  out.varint(manifest.nodes.size());
  for (const SavedNode& node : manifest.nodes) {
    out.sized(node.name);
    encode_pairs(node.signature, out);
    for (const Timestamp watermark : {node.input_watermark, node.output_watermark}) {
      out.varint(watermarks == Watermarks::all || watermark == Timestamp::max() ? watermark.millis() : 0);
    }
    encode_state(node.state, out, places);
  }
  if (!manifest.learned.empty()) encode_pairs(manifest.learned, out);
  out.big_endian64(XXH3_64bits(out.view().data(), out.size()));
  return out;
}

Manifest decode_manifest(std::string_view bytes, SegmentStore* store) {
  return decode_manifest(bytes, [&](const SegmentReference& place) {
    return store != nullptr ? store->adopt(place.file, place.offset, place.size, place.checksum) : nullptr;
  });
}

Manifest decode_manifest(std::string_view bytes, FindSegment find) {
  if (!bytes.starts_with(kMagic) || bytes.size() <= kMagic.size() + kChecksumSize) {
    throw Error("it is damaged, or is no checkpoint");
  }
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumSize);
  Decoder in(body.substr(kMagic.size()));
  if (const uint64_t version = in.varint(); version > kFormatVersion) {
    throw Error("it has format version " + std::to_string(version) + ", and this release reads up to version " +
                std::to_string(kFormatVersion) + "; run a newer one");
  }
  if (Decoder(bytes.substr(body.size())).big_endian64() != XXH3_64bits(body.data(), body.size())) {
    throw Error("it is damaged: its checksum does not match");
  }
  Manifest manifest;
  manifest.job_id = in.sized();
  manifest.next_split = in.varint();
  decode_state(in, manifest.rejects, find);
  for (uint64_t count = in.varint(); count > 0; --count) {
    SavedNode& node = manifest.nodes.emplace_back();
    node.name = in.sized();
    node.signature = decode_pairs(in);
    node.input_watermark = decode_time(in);
    node.output_watermark = decode_time(in);
    decode_state(in, node.state, find);
  }
  if (in.remaining() > 0) manifest.learned = decode_pairs(in);
  return manifest;
}

}  // namespace millrace
