#include <millrace/engine/sql/order/order_codec.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr uint64_t kSign = uint64_t{1} << 63;

/// The lowest `size` bytes of `word`, highest first, at a place with room for a whole word.
void put_bytes(uint64_t word, size_t size, char* at) {
  word = __builtin_bswap64(word << ((64 - (8 * size)) % 64));
  std::memcpy(at, &word, kWord);
}

size_t significant_bytes(uint64_t word, int64_t sign) { return (std::bit_width(word ^ sign) + 7) / 8; }

/// `flip` is all ones for descending order.
[[gnu::always_inline]] inline void write_integer(int64_t value, uint64_t flip, Encoder& out) {
  const int64_t sign = value >> 63;
  const size_t size = significant_bytes(value, sign);
  const size_t before = out.size();
  char* const at = out.extend(1 + kWord);
  *at = static_cast<char>((0x80 + size) ^ sign ^ flip);
  put_bytes(value ^ flip, size, at + 1);
  out.truncate(before + 1 + size);
}

void write_wide(const Cell& cell, uint64_t flip, Encoder& out) {
  if (cell.high == cell.integer() >> 63) return write_integer(cell.integer(), flip, out);
  const int64_t sign = cell.high >> 63;
  const size_t size = significant_bytes(cell.high, sign);
  const size_t before = out.size();
  char* const at = out.extend(1 + (2 * kWord));
  *at = static_cast<char>((0x80 + kWord + size) ^ sign ^ flip);
  put_bytes(cell.high ^ flip, size, at + 1);
  put_bytes(cell.low ^ flip, kWord, at + 1 + size);
  out.truncate(before + 1 + kWord + size);
}

uint64_t ordered_bits(double value) {
  const auto bits = std::isnan(value) ? uint64_t{0x7FF8} << 48 : std::bit_cast<uint64_t>(value + 0.0);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

/// A word at a time, which the padding allows. False if some byte needs escaping.
bool write_plain_text(std::string_view text, uint64_t flip, Encoder& out) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const size_t before = out.size();
  char* const at = out.extend(text.size() + 2 + kWord);
  uint64_t low_bytes = 0;
  for (size_t done = 0; done < text.size(); done += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + done, kWord);
    if (text.size() - done < kWord) word |= ~uint64_t{0} << (8 * (text.size() - done));
    low_bytes |= (word - (2 * kOnes)) & ~word & (kOnes << 7);
    word ^= flip;
    std::memcpy(at + 1 + done, &word, kWord);
  }
  at[0] = static_cast<char>(1 ^ flip);
  at[1 + text.size()] = static_cast<char>(flip);
  out.truncate(low_bytes == 0 ? before + text.size() + 2 : before);
  return low_bytes == 0;
}

void write_text(std::string_view text, uint64_t flip, Encoder& out) {
  if (write_plain_text(text, flip, out)) return;
  out.byte(1 ^ flip);
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < 2) out.byte(1 ^ flip);
    out.byte((byte < 2 ? byte + 1 : byte) ^ flip);
  }
  out.byte(flip);
}

/// `null` is all ones if NULL comes last.
void write_cell(const Type& type, const Cell& cell, uint64_t flip, uint64_t null, Encoder& out) {
  const Storage storage = type.storage();
  if (storage == Storage::real) return out.big_endian64(cell.is_null() ? null : ordered_bits(cell.real()) ^ flip);
  if (cell.is_null()) return out.byte(null);
  if (storage == Storage::integer) return write_integer(cell.integer(), flip, out);
  if (storage == Storage::text) return write_text(cell.text(), flip, out);
  if (storage == Storage::wide) return write_wide(cell, flip, out);
  out.byte(1 ^ flip);
  for (size_t i = 0; i < cell.items().size(); ++i) {
    out.byte(1 ^ flip);
    write_cell(type.item_type(i), cell.items()[i], flip, ~flip, out);
  }
  out.byte(flip);
}

}  // namespace

void OrderCodec::encode(const Cell* record, Encoder& out) const {
  for (const KeyPart& part : parts_) {
    const Cell& cell = record[part.position];
    const uint64_t flip = part.is_descending ? ~uint64_t{0} : 0;
    if (part.type.storage() == Storage::integer && !cell.is_null()) [[likely]] {
      write_integer(cell.integer(), flip, out);
    } else {
      write_cell(part.type, cell, flip, part.nulls_first ? 0 : ~uint64_t{0}, out);
    }
  }
}

std::string OrderCodec::description() const {
  std::string text;
  for (const KeyPart& part : parts_) {
    text += (text.empty() ? "column " : ", column ") + std::to_string(part.position + 1);
    if (part.is_descending) text += " DESC";
    if (part.nulls_first) text += " NULLS FIRST";
  }
  return text;
}

void write_leading_integer(int64_t value, Encoder& out) { write_integer(value, 0, out); }

int64_t leading_integer(std::string_view key) {
  const auto head = static_cast<uint8_t>(key[0]);
  uint64_t value = head < 0x80 ? ~uint64_t{0} : 0;
  for (const char c : key.substr(1, (head ^ value) & 0x7F)) value = (value << 8) | static_cast<uint8_t>(c);
  return static_cast<int64_t>(value);
}

}  // namespace millrace::sql::ordering
