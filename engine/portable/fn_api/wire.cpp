#include <millrace/engine/coders/urns.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>

#include <algorithm>

namespace millrace::portable {

namespace {

bool is_one_string(const CoderSpec& coder) { return coder.urn == coder_urn::kBytes || coder.urn == coder_urn::kString; }

bool is_made_of_bytes(const CoderSpec& coder) {
  if (coder.urn == coder_urn::kBytes || coder.urn == coder_urn::kDouble) return true;
  return (coder.urn == coder_urn::kKv || coder.urn == coder_urn::kIterable) &&
         std::ranges::all_of(coder.components, is_made_of_bytes);
}

bool has_own_coder(const CoderSpec& coder) { return coder.urn == coder_urn::kKv && is_made_of_bytes(coder); }

/// Calls `read` for each item of one of Beam's iterables.
void read_items(Decoder& in, FunctionRef<void()> read) {
  const uint32_t known = in.big_endian32();
  const bool in_blocks = known == UINT32_MAX;
  for (uint64_t count = in_blocks ? in.varint() : known; count > 0; count = in_blocks ? in.varint() : 0) {
    for (; count > 0; --count) read();
  }
}

}  // namespace

CoderSpec wire_coder(const ElementType& type) {
  CoderSpec coder = type.coder();
  return has_own_coder(coder) ? std::move(coder) : CoderSpec{coder_urn::kBytes};
}

bool is_in_global_window(const CollectionNode& collection) {
  return collection.windowing.window_fn.kind() == WindowFn::Kind::global;
}

std::string encode_window(const CollectionNode& collection, const Window& window) {
  Encoder out;
  if (!is_in_global_window(collection)) Coder<Window>::encode(window, out);
  return std::string(out.view());
}

WireCoder::WireCoder(const CollectionNode& collection)
    : type_(collection.type),
      is_opaque_(!has_own_coder(type_->coder()) && !is_one_string(type_->coder())),
      is_global_(is_in_global_window(collection)),
      column_(type_->make_column()) {}

void WireCoder::encode(const Batch& batch, size_t row, Encoder& out) {
  Coder<Timestamp>::encode(batch.timestamps[row], out);
  out.big_endian32(1);
  if (!is_global_) Coder<Window>::encode(batch.windows[row], out);
  Coder<PaneInfo>::encode(batch.panes[row], out);
  if (!is_opaque_) return type_->encode(batch, row, out);
  value_.clear();
  type_->encode(batch, row, value_);
  out.sized(value_.view());
}

std::string WireCoder::encode_alone(const Batch& batch, size_t row) {
  value_.clear();
  type_->encode(batch, row, value_);
  return std::string(is_one_string(type_->coder()) ? Decoder(value_.view()).sized() : value_.view());
}

void WireCoder::decode(Decoder& in) {
  const size_t first = decoded();
  windows_.resize(first);
  Timestamp timestamp;
  PaneInfo pane;
  Coder<Timestamp>::decode(in, timestamp);
  read_items(in, [&] {
    Window& window = windows_.emplace_back();
    if (!is_global_) Coder<Window>::decode(in, window);
  });
  Coder<PaneInfo>::decode(in, pane);

  const Decoder value = is_opaque_ ? Decoder(in.sized()) : in;
  const size_t end = std::max(windows_.size(), first + 1);
  column_->reserve(end);
  for (size_t slot = first; slot < end; ++slot) {
    Decoder copy = value;
    column_->decode(slot, copy, arena_);
    if (!is_opaque_) in = copy;
  }
  timestamps_.resize(windows_.size(), timestamp);
  panes_.resize(windows_.size(), pane);
}

Batch WireCoder::batch() const {
  return {.slots = column_->slots(0),
          .size = decoded(),
          .timestamps = MetaColumn<Timestamp>::of(timestamps_.data()),
          .windows = is_global_ ? MetaColumn<Window>() : MetaColumn<Window>::of(windows_.data()),
          .panes = MetaColumn<PaneInfo>::of(panes_.data())};
}

void WireCoder::clear() {
  // Recycled slots would each come to hold the largest group of packets.
  if (!is_opaque_) column_ = type_->make_column();
  arena_.clear();
  timestamps_.clear();
  panes_.clear();
}

void encode_timer(std::string_view key, std::string_view tag, const std::optional<TimerSetting>& setting,
                  Encoder& out) {
  out.sized(key);
  out.sized(tag);
  out.big_endian32(1);
  out.byte(setting ? 0 : 1);
  if (!setting) return;
  Coder<Timestamp>::encode(setting->time, out);
  Coder<Timestamp>::encode(setting->hold, out);
  Coder<PaneInfo>::encode({}, out);
}

FiredWireTimer decode_timer(Decoder& in) {
  FiredWireTimer timer{in.sized()};
  in.sized();
  read_items(in, [] {});
  if (in.byte() != 0) return timer;
  Timestamp hold;
  PaneInfo pane;
  Coder<Timestamp>::decode(in, timer.time.emplace());
  Coder<Timestamp>::decode(in, hold);
  Coder<PaneInfo>::decode(in, pane);
  return timer;
}

}  // namespace millrace::portable
