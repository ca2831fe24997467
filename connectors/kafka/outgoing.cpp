#include <millrace/connectors/kafka/outgoing.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

using Nullable = kafka::Outgoing::Nullable;

constexpr size_t kSizeBytes = 4;
constexpr size_t kLargest = size_t{1} << 30;

void pack_nullable(Nullable bytes, Encoder& out) {
  out.varint(bytes ? bytes->size() + 1 : 0);
  if (bytes) out.raw(*bytes);
}

Nullable unpack_nullable(Decoder& in) {
  const uint64_t size = in.varint();
  return size == 0 ? Nullable() : in.raw(size - 1);
}

}  // namespace

void MessageDraft::add_header(std::string_view name, Nullable value) {
  headers_.sized(name);
  pack_nullable(value, headers_);
}

void MessageDraft::set_timestamp(Timestamp time) {
  // To librdkafka 0 means now, and to a broker -1 means none.
  if (time.millis() <= 0)
    throw BadRecord(fmt::format("its timestamp is {}, and Kafka's must be after the start of 1970", to_string(time)));
  millis_ = time.millis();
}

void MessageDraft::clear() {
  key_.clear();
  value_.clear();
  headers_.clear();
  has_key_ = has_value_ = false;
  millis_ = 0;
}

void MessageDraft::pack(Encoder& out) const {
  if (key_.size() + value_.size() + headers_.size() > kLargest) throw BadRecord("it is larger than 1 GiB");
  const size_t begin = out.size();
  out.extend(kSizeBytes);
  out.varint(static_cast<uint64_t>(millis_));
  pack_nullable(has_key_ ? Nullable(key_.view()) : std::nullopt, out);
  pack_nullable(has_value_ ? Nullable(value_.view()) : std::nullopt, out);
  out.raw(headers_.view());
  const size_t end = out.size();
  out.truncate(begin);
  out.big_endian32(static_cast<uint32_t>(end - begin - kSizeBytes));
  out.truncate(end);
}

namespace kafka {

Outgoing Outgoing::unpack(Decoder& in) {
  Decoder parts(in.raw(in.big_endian32()));
  return {.millis = static_cast<int64_t>(parts.varint()),
          .key = unpack_nullable(parts),
          .value = unpack_nullable(parts),
          .packed_headers = parts.raw(parts.remaining())};
}

size_t Outgoing::size_of_first(std::string_view bytes) {
  if (bytes.size() < kSizeBytes) return 0;
  const size_t size = kSizeBytes + Decoder(bytes).big_endian32();
  return size <= bytes.size() ? size : 0;
}

void Outgoing::for_each_header(FunctionRef<void(std::string_view, Nullable)> visit) const {
  for (Decoder in(packed_headers); in.remaining() > 0;) {
    const std::string_view name = in.sized();
    visit(name, unpack_nullable(in));
  }
}

size_t Outgoing::size_on_wire() const {
  // A batch's header has 61 bytes, and a record's sizes and deltas up to 36. Kafka's varints are signed, so each of a
  // header's two may be a byte longer than ours.
  size_t size = 100 + key.value_or("").size() + value.value_or("").size() + packed_headers.size();
  for_each_header([&](std::string_view /*name*/, Nullable /*value*/) { size += 2; });
  return size;
}

}  // namespace kafka
}  // namespace millrace
