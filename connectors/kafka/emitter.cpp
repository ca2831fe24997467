#include <millrace/connectors/formats/records.hpp>
#include <millrace/connectors/kafka/emitter.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/schema/cell.hpp>

#include <fmt/core.h>

namespace millrace::kafka {

bool prepare_formats(const Shape& shape, const Slice& slice) {
  const auto records = std::span(slice.haul->records).subspan(slice.begin, slice.end - slice.begin);
  const auto prepare = [&](const AnyMessageFormat& format, decltype(&Haul::key) part) {
    return !format.prepare || std::ranges::all_of(records, [&](const Haul::Record& record) {
      const std::optional<std::string_view> bytes = (slice.haul->*part)(record);
      return !bytes || format.prepare(*bytes);
    });
  };
  return prepare(shape.value, &Haul::value) && (!shape.key || prepare(*shape.key, &Haul::key));
}

Emitter::Emitter(const ReadPlan& plan)
    : shape_(plan.shape),
      needs_timestamps_(plan.options.max_delay.has_value()),
      decoders_{.key = shape_.key ? shape_.key->make_decoder() : nullptr, .value = shape_.value.make_decoder()} {}

void Emitter::emit(const Slice& slice, const Turn& turn) {
  slice_ = slice;
  const Haul& haul = *slice.haul;
  values_.resize(slice.end - slice.begin);
  for (size_t row = 0; row < values_.size(); ++row)
    values_[row] = haul.value(haul.records[slice.begin + row]).value_or(std::string_view());
  Batch batch = turn.batch_of(values_.data(), values_.size());
  batch.timestamps = MetaColumn<Timestamp>::of(&haul.timestamps[slice.begin]);
  batch.origin = this;
  CellStorage storage(turn.context().output().arena());
  storage.borrow_from(haul.bytes.view());
  size_t row = 0;
  detail::decode_records(batch, turn.context(),
                         [&](std::string_view /*value*/, void* slot) { return decode(row++, slot); });
}

bool Emitter::decode(size_t row, void* slot) const {
  const Haul& haul = *slice_.haul;
  const Haul::Record& record = haul.records[slice_.begin + row];
  if (record.value_size == Haul::kNull && !shape_.keeps_tombstones) {
    static const Counter tombstones("millrace", "tombstones");
    tombstones.inc();
    return false;
  }
  const Timestamp timestamp = haul.timestamps[slice_.begin + row];
  if (needs_timestamps_ && timestamp == Timestamp::min())
    throw BadRecord("it has no timestamp in milliseconds since 1970");
  if (shape_.fill_record == nullptr) {
    decoders_.value(values_[row], slot);
    return true;
  }
  shape_.fill_record({.topic = slice_.partition->topic,
                      .partition = slice_.partition->number,
                      .offset = record.offset,
                      .timestamp = timestamp != Timestamp::min() ? std::optional(timestamp) : std::nullopt,
                      .key = haul.key(record),
                      .value = haul.value(record),
                      .headers = haul.headers(record)},
                     decoders_, slot);
  return true;
}

std::string Emitter::place(size_t row) const {
  return fmt::format("{} at offset {}", to_string(*slice_.partition), slice_.haul->records[slice_.begin + row].offset);
}

}  // namespace millrace::kafka
