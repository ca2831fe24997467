#pragma once

#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/schema/cell.hpp>
#include <millrace/engine/schema/scalars.hpp>
#include <millrace/engine/schema/schema.hpp>

namespace millrace {

/// Takes the items of an array or a map, in order.
class ItemReader {
 public:
  virtual void read(const void* item) = 0;

 protected:
  ~ItemReader() = default;
};

/// Supplies the items of an array or a map.
class ItemWriter {
 public:
  virtual bool more() = 0;
  virtual void write(void* item) = 0;

 protected:
  ~ItemWriter() = default;
};

/// How a value lies in memory, so that a format is written once, outside any template, for structs and Rows alike.
/// layout_of<T>() and row_layout() make them. A Layout never changes, and any thread may use it.
///
/// A value's *slot* is the member or item that holds it. view() and open() lead from there to its *content*, which is
/// what its kind says: a bool, a float, a double, a std::string, Bytes, a Decimal, a count (integers, dates, times and
/// timestamps), the base of a row's members, or a collection. A slot may also be a Cell, so go through
/// the load and store functions below for all but a bool and a double.
struct Layout {
  struct Member;

  FieldType type;
  /// Of a row, in its schema's order. An array has one, its item; a map has two, which lie within each entry.
  std::vector<Member> members;
  /// A row whose members have positions rather than names, as a tuple has.
  bool positional = false;

  /// A scalar whose slot and content are a Cell. Writing text to it needs a CellStorage.
  bool in_cell = false;
  /// Of a decimal in a Cell.
  uint8_t digits = 0;
  uint8_t scale = 0;

  /// Counts: the bytes they take, and their range. A uint64 is kept as its bits.
  uint8_t width = 0;
  int64_t min = 0;
  int64_t max = 0;
  /// Timestamps: the nanoseconds in one count.
  int64_t tick = 0;

  /// Where the content is not the slot itself. `view_slot` gives null for null.
  const void* (*view_slot)(const Layout&, const void* slot) = nullptr;
  void* (*open_slot)(const Layout&, void* slot) = nullptr;
  /// Makes a nullable slot null.
  void (*reset)(void* slot) = nullptr;

  /// Strings and bytes whose content is some other type: a TextForm, or a Coder.
  void (*to_bytes)(const void* content, Encoder& out) = nullptr;
  void (*from_bytes)(std::string_view bytes, void* content) = nullptr;
  /// Those bytes are JSON text.
  bool is_json = false;
  /// Writes a Coder's value as JSON, in place of the hex of its bytes. Nothing reads either back.
  void (*show)(const void* content, Encoder& out) = nullptr;

  /// Arrays and maps. `write_items` replaces the contents, and fails as detail::refill does.
  void (*read_items)(const void* content, ItemReader& reader) = nullptr;
  bool (*write_items)(void* content, ItemWriter& writer) = nullptr;

  /// Null if the value is.
  const void* view(const void* slot) const {
    if (in_cell) return static_cast<const Cell*>(slot)->is_null() ? nullptr : slot;
    return view_slot ? view_slot(*this, slot) : slot;
  }
  /// Makes the value present. The caller overwrites all of it.
  void* open(void* slot) const {
    if (in_cell) *static_cast<Cell*>(slot) = {};
    return open_slot ? open_slot(*this, slot) : slot;
  }

  float load_float(const void* content) const {
    return in_cell ? static_cast<float>(load<double>(content)) : load<float>(content);
  }
  void store_float(float number, void* content) const {
    in_cell ? store<double>(number, content) : store(number, content);
  }
  Decimal load_decimal(const void* content) const {
    return in_cell ? Decimal{load<Cell>(content).wide(), scale} : load<Decimal>(content);
  }
  /// Throws BadRecord if a Cell would lose digits of it.
  void store_decimal(const Decimal& number, void* content) const;

  int64_t load_count(const void* content) const {
    switch (width) {
      case 8:
        return load<int64_t>(content);
      case 4:
        return min < 0 ? int64_t{load<int32_t>(content)} : load<uint32_t>(content);
      case 2:
        return min < 0 ? int64_t{load<int16_t>(content)} : load<uint16_t>(content);
      default:
        return min < 0 ? int64_t{load<int8_t>(content)} : load<uint8_t>(content);
    }
  }
  /// False, with nothing stored, if `count` is out of range.
  [[nodiscard]] bool store_count(int64_t count, void* content) const {
    if (count < min || count > max) return false;
    switch (width) {
      case 8:
        store(count, content);
        break;
      case 4:
        store(static_cast<uint32_t>(count), content);
        break;
      case 2:
        store(static_cast<uint16_t>(count), content);
        break;
      default:
        store(static_cast<uint8_t>(count), content);
    }
    return true;
  }
  void set_count(size_t size, bool is_signed);

  /// The bytes of a string or bytes. They last as long as the content, or until `scratch` changes.
  std::string_view load_bytes(const void* content, Encoder& scratch) const {
    if (in_cell) return load<Cell>(content).text();
    if (!to_bytes) return *static_cast<const std::string*>(content);
    scratch.clear();
    to_bytes(content, scratch);
    return scratch.view();
  }
  void store_bytes(std::string_view bytes, void* content) const {
    if (in_cell) return store(CellStorage::current().keep(bytes), content);
    if (from_bytes) return from_bytes(bytes, content);
    static_cast<std::string*>(content)->assign(bytes);
  }

  /// Numbers are copied, since the content may be an enum or a duration that wraps one.
  template <class Number>
  static Number load(const void* content) {
    Number number;
    std::memcpy(&number, content, sizeof number);
    return number;
  }
  template <class Number>
  static void store(Number number, void* content) {
    std::memcpy(content, &number, sizeof number);
  }
};

struct Layout::Member {
  std::string name;
  size_t offset = 0;
  Layout layout;

  const void* slot(const void* base) const { return static_cast<const char*>(base) + offset; }
  void* slot(void* base) const { return static_cast<char*>(base) + offset; }
};

template <class Read>
void for_each_item(const Layout& layout, const void* content, Read read) {
  struct Adapter final : ItemReader {
    explicit Adapter(Read& function) : call(function) {}
    void read(const void* item) override { call(item); }
    Read& call;
  } adapter(read);
  layout.read_items(content, adapter);
}

/// While more() is true, write(item) overwrites another item. Throws BadRecord if they do not suit the type.
template <class More, class Write>
void fill_items(const Layout& layout, void* content, More more, Write write) {
  struct Adapter final : ItemWriter {
    Adapter(More& first, Write& second) : call_more(first), call_write(second) {}
    bool more() override { return call_more(); }
    void write(void* item) override { call_write(item); }
    More& call_more;
    Write& call_write;
  } adapter(more, write);
  if (!layout.write_items(content, adapter))
    throw BadRecord(layout.type.kind == Kind::map ? "a key appears twice" : "the array has the wrong length");
}

/// Call this while handling a BadRecord, to throw it again with the place put in front: `field "a.b[2]": cause`.
[[noreturn]] void rethrow_in_field(std::string_view name);
[[noreturn]] void rethrow_in_item(size_t index);

}  // namespace millrace
