#pragma once

#include <millrace/connectors/database/description.hpp>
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
  void read(std::optional<std::string_view> bytes, void* slot);

 private:
  /// How the values, or an array's items, travel.
  enum class Wire : uint8_t { boolean, integer, real, numeric, bytes, date, time, timestamp, text, json };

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

/// A value behind its length, as in a COPY's row or an array. Nothing for NULL.
inline std::optional<std::string_view> take_value(Decoder& in) {
  const uint32_t size = in.big_endian32();
  return size == UINT32_MAX ? std::nullopt : std::optional(in.raw(size));
}

}  // namespace millrace::database::pq
