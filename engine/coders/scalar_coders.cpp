#include <millrace/engine/coders/scalar_coders.hpp>

namespace millrace {
namespace {

// A pane's first byte: two flags, the timing, and in the high half how many indexes follow.
constexpr unsigned kFirstPane = 1;
constexpr unsigned kLastPane = 2;
constexpr unsigned kTimingShift = 2;
constexpr unsigned kIndexCountShift = 4;

int64_t implied_on_time_index(const PaneInfo& pane) { return pane.timing == PaneInfo::Timing::early ? -1 : pane.index; }

}  // namespace

void Coder<PaneInfo>::encode(const PaneInfo& value, Encoder& out) {
  const unsigned indexes = value.on_time_index != implied_on_time_index(value) ? 2 : value.index != 0 ? 1 : 0;
  out.byte(static_cast<uint8_t>((value.is_first ? kFirstPane : 0) | (value.is_last ? kLastPane : 0) |
                                static_cast<unsigned>(value.timing) << kTimingShift | indexes << kIndexCountShift));
  if (indexes > 0) Coder<int64_t>::encode(value.index, out);
  if (indexes > 1) Coder<int64_t>::encode(value.on_time_index, out);
}

void Coder<PaneInfo>::decode(Decoder& in, PaneInfo& value) {
  const unsigned head = in.byte();
  const unsigned indexes = head >> kIndexCountShift;
  if (indexes > 2) Decoder::fail("a pane has an unknown form");
  value = {.timing = static_cast<PaneInfo::Timing>(head >> kTimingShift & 3),
           .is_first = (head & kFirstPane) != 0,
           .is_last = (head & kLastPane) != 0};
  if (indexes > 0) Coder<int64_t>::decode(in, value.index);
  value.on_time_index = implied_on_time_index(value);
  if (indexes > 1) Coder<int64_t>::decode(in, value.on_time_index);
}

void Coder<Decimal>::encode(const Decimal& value, Encoder& out) {
  out.varint(static_cast<uint32_t>(value.scale));
  // The fewest bytes of two's complement that keep the sign.
  unsigned size = 1;
  for (auto rest = value.unscaled >> 7; rest != 0 && rest != -1; rest >>= 8) ++size;
  out.varint(size);
  while (size-- > 0) out.byte(static_cast<uint8_t>(value.unscaled >> (8 * size)));
}

void Coder<Decimal>::decode(Decoder& in, Decimal& value) {
  value.scale = static_cast<int32_t>(in.varint());
  const std::string_view bytes = in.sized();
  if (bytes.empty() || bytes.size() > sizeof value.unscaled) Decoder::fail("a decimal is empty or has over 38 digits");
  value.unscaled = static_cast<uint8_t>(bytes[0]) >= 0x80 ? -1 : 0;
  for (const char byte : bytes) value.unscaled = value.unscaled << 8 | static_cast<uint8_t>(byte);
}

}  // namespace millrace
