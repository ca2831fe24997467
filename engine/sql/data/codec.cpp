#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/data/positions.hpp>

#include <algorithm>
#include <array>
#include <limits>

namespace millrace::sql {

namespace {

constexpr size_t kWord = sizeof(uint64_t);

[[gnu::always_inline]] inline void write_integer(int64_t value, Encoder& out) {
  const uint64_t zigzag = to_zigzag(value);
  const size_t size = (std::bit_width(zigzag | 1) + 7) / 8;
  const size_t before = out.size();
  char* const at = out.extend(1 + kWord);
  *at = static_cast<char>(size + 1);
  std::memcpy(at + 1, &zigzag, kWord);
  out.truncate(before + 1 + size);
}

/// It reads a whole word.
inline uint64_t low_bytes(const char* at, size_t size) {
  return Key::load<uint64_t>(at) & (~uint64_t{0} >> (64 - (8 * size)));
}

[[gnu::always_inline]] inline int64_t read_integer(size_t size, Decoder& in) {
  if (size - 1 >= kWord) Decoder::fail("an integer has an impossible size");
  const bool has_word = in.remaining() >= kWord;
  const char* const at = in.raw(size).data();
  uint64_t zigzag = 0;
  if (has_word) [[likely]] {
    zigzag = low_bytes(at, size);
  } else {
    for (size_t i = 0; i < size; ++i) zigzag |= uint64_t{static_cast<uint8_t>(at[i])} << (8 * i);
  }
  return from_zigzag(zigzag);
}

template <bool kIsKey>
void write_items(const Type& type, std::span<const Cell> items, Encoder& out);

template <bool kIsKey>
[[gnu::always_inline]] inline void write_cell(Storage storage, const Type& type, const Cell& cell, Encoder& out) {
  if (cell.is_null()) return out.byte(0);
  if (storage == Storage::integer) return write_integer(cell.integer(), out);
  if (storage == Storage::text) {
    out.varint(cell.text().size() + 1);
    out.raw(cell.text());
  } else if (storage == Storage::wide) {
    write_integer(cell.integer(), out);
    write_integer(cell.high ^ (cell.integer() >> 63), out);
  } else if (storage == Storage::real) {
    double value = cell.real();
    if (kIsKey) value = std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0;
    out.byte(1);
    std::memcpy(out.extend(kWord), &value, kWord);
  } else {
    write_items<kIsKey>(type, cell.items(), out);
  }
}

template <bool kIsKey>
void write_items(const Type& type, std::span<const Cell> items, Encoder& out) {
  out.varint(items.size() + 1);
  for (size_t i = 0; i < items.size(); ++i) {
    const Type& item = type.item_type(i);
    write_cell<kIsKey>(item.storage(), item, items[i], out);
  }
}

Cell read_items(const Type& type, size_t count, Decoder& in, StringArena& arena, Text text) {
  if (count > in.remaining() || (type.id() == TypeId::row && count != type.parts().size())) {
    Decoder::fail("a value has an impossible number of items");
  }
  const std::span<Cell> items = allocate_cells(count, arena);
  for (size_t i = 0; i < count; ++i) items[i] = decode(type.item_type(i), in, arena, text);
  return Cell::of_items(items);
}

[[gnu::always_inline]] inline Cell read_cell(Storage storage, const Type& type, Decoder& in, StringArena& arena,
                                             Text text) {
  const uint64_t head = in.varint();
  if (head == 0) return Cell::null();
  if (storage == Storage::integer) return Cell::of_integer(read_integer(head - 1, in));
  if (storage == Storage::text) {
    const std::string_view bytes = in.raw(head - 1);
    return Cell::of_text(text == Text::borrowed ? bytes : arena.store(bytes));
  }
  if (storage == Storage::real) return {Key::load<uint64_t>(in.raw(kWord).data()), 0};
  if (storage == Storage::items) return read_items(type, head - 1, in, arena, text);
  const int64_t low = read_integer(head - 1, in);
  return {static_cast<uint64_t>(low), read_integer(in.byte() - size_t{1}, in) ^ (low >> 63)};
}

}  // namespace

void encode(const Type& type, const Cell& cell, Encoder& out) { write_cell<false>(type.storage(), type, cell, out); }

Cell decode(const Type& type, Decoder& in, StringArena& arena, Text text) {
  return read_cell(type.storage(), type, in, arena, text);
}

RecordCodec::RecordCodec(const Columns& columns, std::span<const size_t> positions) {
  for (const size_t at : positions) parts_.push_back({at, columns[at].type.storage(), columns[at].type});
}

RecordCodec::RecordCodec(const Columns& columns) : RecordCodec(columns, all_positions(columns.size())) {}

template <bool kIsKey>
[[gnu::always_inline]] inline void RecordCodec::write(const Cell* record, Encoder& out) const {
  for (const Part& part : parts_) {
    const Cell& cell = record[part.position];
    if (part.storage == Storage::text && static_cast<uint64_t>(cell.high) <= kShortText) {
      char* const at = out.extend(1 + cell.text().size());
      *at = static_cast<char>(cell.high + 1);
      copy_padded(cell.text(), at + 1);
    } else {
      write_cell<kIsKey>(part.storage, part.type, cell, out);
    }
  }
}

void RecordCodec::encode(const Cell* record, Encoder& out) const { write<false>(record, out); }

void RecordCodec::decode(Decoder& in, Cell* cells, StringArena& arena, Text text) const {
  std::string_view rest = in.raw(in.remaining());
  for (const Part& part : parts_) {
    // The first byte of an integer or a short text is its whole size, and borrowed bytes are padded.
    const size_t size = text == Text::borrowed && !rest.empty() ? static_cast<uint8_t>(rest[0]) : 0;
    if (part.storage == Storage::integer && size - 2 < kWord && size <= rest.size()) {
      *cells++ = Cell::of_integer(from_zigzag(low_bytes(rest.data() + 1, size - 1)));
      rest.remove_prefix(size);
    } else if (part.storage == Storage::text && size - 1 < 0x7F && size <= rest.size()) {
      *cells++ = Cell::of_text({rest.data() + 1, size - 1});
      rest.remove_prefix(size);
    } else {
      Decoder one(rest);
      *cells++ = read_cell(part.storage, part.type, one, arena, text);
      rest.remove_prefix(rest.size() - one.remaining());
    }
  }
  in = Decoder(rest);
}

KeySpec::KeySpec(const Columns& columns, std::span<const size_t> positions, size_t width)
    : codec_(columns, positions), width_(width) {}

void KeySpec::add_keys(const Cell* records, size_t count, KeyColumn& keys) const {
  Encoder& bytes = keys.scratch();
  const Vector first{records + (size() > 0 ? codec_.parts_[0].position : 0), width_};
  if (is_single(Storage::integer)) {
    return keys.add(count, [&](size_t row) { return first[row].is_null() ? Key{} : Key::of_word(first[row].low); });
  }
  if (is_single(Storage::text)) {
    return keys.add(count, [&](size_t row) {
      if (first[row].is_null()) return Key{};
      const std::string_view text = first[row].text();
      if (!text.empty() && text[0] != 0) return Key::of(text);
      bytes.clear();
      bytes.byte(0);
      bytes.raw(text);
      return keys.keep(bytes.view());
    });
  }
  // Reading a key straight after writing it in pieces would stall the processor.
  constexpr size_t kChunk = 64;
  std::array<size_t, kChunk + 1> ends{};
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t chunk = std::min(kChunk, count - done);
    bytes.clear();
    for (size_t i = 0; i < chunk; ++i) {
      codec_.write<true>(records + ((done + i) * width_), bytes);
      ends[i + 1] = bytes.size();
    }
    const bool has_long = std::adjacent_find(ends.begin(), ends.begin() + chunk + 1, [](size_t begin, size_t end) {
                            return end - begin > Key::kInline;
                          }) != ends.begin() + chunk + 1;
    const char* const all = has_long ? keys.keep(bytes.view()).bytes().data() : bytes.view().data();
    keys.add(chunk, [&](size_t i) { return Key::of({all + ends[i], ends[i + 1] - ends[i]}); });
  }
}

KeyReader KeySpec::reader() const {
  if (size() == 0) return nullptr;
  return [spec = *this](const Batch& batch, KeyColumn& keys) { spec.add_keys(batch.values<Cell>(), batch.size, keys); };
}

void KeySpec::unpack(const Key& key, Cell* cells, StringArena& arena) const {
  const std::string_view bytes = key.bytes();
  if (is_single(Storage::integer)) {
    *cells = bytes.empty() ? Cell::null() : Cell{key.low, 0};
  } else if (is_single(Storage::text)) {
    *cells = bytes.empty() ? Cell::null() : Cell::of_text(arena.store(bytes.substr(bytes[0] == 0 ? 1 : 0)));
  } else {
    Decoder in(bytes);
    codec_.decode(in, cells, arena, Text::copied);
  }
}

}  // namespace millrace::sql
