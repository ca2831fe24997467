#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/connectors/database/slots.hpp>
#include <millrace/connectors/formats/json_reader.hpp>

namespace millrace::database::pq {

/// PostgreSQL counts days and microseconds from 2000.
inline constexpr int64_t kEpochDays = 10'957;
inline constexpr int64_t kEpochMicros = kEpochDays * 86'400'000'000;

/// Fetches one column in PostgreSQL's binary format, and stores its values through a Layout. Used by one thread at a
/// time, under a CellStorage if the layout is of Cells.
class ValueReader {
 public:
  /// It borrows `target`.
  ValueReader(const Column& column, const Layout& target);

  /// What to select in place of `expression`, a quoted name, for read() to take.
  std::string select(const std::string& expression) const { return before_ + expression + after_; }
  /// Overwrites `slot` from a value, or from NULL. Throws BadRecord.
  void read(std::optional<std::string_view> bytes, void* slot) {
    bytes ? read_present(*bytes, slot) : store_null(*target_, slot);
  }
  /// The same for the next value of a COPY's row. It makes no optional, whose copies stall the processor.
  void read_next(Decoder& row, void* slot) {
    const uint32_t size = row.big_endian32();
    size != kNullSize ? read_present(row.raw(size), slot) : store_null(*target_, slot);
  }

 private:
  /// How the values, or an array's items, travel.
  enum class Wire : uint8_t { boolean, integer, real, numeric, bytes, date, time, timestamp, text, json };

  static constexpr uint32_t kNullSize = UINT32_MAX;

  void read_present(std::string_view bytes, void* slot) {
    dimensions_ == 0 ? read_item(*target_, bytes, slot) : read_array(bytes, slot);
  }
  static Wire wire_of(const Column& column, const Layout& target);
  void read_item(const Layout& layout, std::string_view bytes, void* slot);
  void read_array(std::string_view bytes, void* slot);
  void read_items(const Layout& layout, std::span<const uint32_t> sizes, Decoder& in, void* slot);

  const Layout* target_;
  Wire wire_ = Wire::text;
  size_t dimensions_ = 0;
  std::string before_;
  std::string after_;
  std::optional<JsonReader> json_;
};

}  // namespace millrace::database::pq
