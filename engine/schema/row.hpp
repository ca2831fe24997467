#pragma once

#include <millrace/engine/coders/coders.hpp>
#include <millrace/engine/schema/schema.hpp>

#include <variant>

namespace millrace {

class Value;

/// A record whose fields are known only at run time. It is a plain value, and always fits its schema.
class Row {
 public:
  /// No fields.
  Row();
  /// One value for each field. Numbers take the field's type if they fit it; else this throws BadRecord.
  Row(Schema schema, std::vector<Value> values);
  Row(const Row&);
  Row(Row&&) noexcept;
  Row& operator=(const Row&);
  Row& operator=(Row&&) noexcept;
  ~Row();

  const Schema& schema() const { return schema_; }
  const std::vector<Value>& values() const { return values_; }

  /// A field, by position or by name. Throws Error if there is none.
  const Value& operator[](size_t index) const;
  const Value& operator[](std::string_view name) const { return (*this)[schema_.index_of(name)]; }
  /// See Value::as.
  template <class T>
  decltype(auto) get(size_t index) const;
  template <class T>
  decltype(auto) get(std::string_view name) const {
    return get<T>(schema_.index_of(name));
  }

  void set(size_t index, Value value);
  void set(std::string_view name, Value value);

  /// For decoders: takes on `schema` and gives its values, each of which the caller overwrites with one that fits.
  Value* overwrite(const Schema& schema);

  bool operator==(const Row&) const;

 private:
  Schema schema_;
  std::vector<Value> values_;
};

/// One field of a Row, or null. Every signed integer kind is an int64_t.
class Value {
 public:
  using Array = std::vector<Value>;
  /// In the order in which they were given.
  using Map = std::vector<std::pair<Value, Value>>;
  /// In the order of Kind.
  using Data = std::variant<std::monostate, bool, int64_t, uint64_t, float, double, std::string, Bytes, Decimal, Date,
                            TimeOfDay, Instant, Array, Map, Row>;
  template <class T>
  static constexpr bool can_hold = boost::mp11::mp_contains<Data, T>::value;

  // NOLINTBEGIN(google-explicit-constructor)
  Value();
  Value(std::nullopt_t) : Value() {}
  template <class T>
    requires can_hold<T>
  Value(T value) : data_(std::in_place_type<T>, std::move(value)) {}
  template <detail::Integer T>
    requires(!can_hold<T>)
  Value(T value) : Value(std::conditional_t<detail::kind_of<T>() == Kind::uint64, uint64_t, int64_t>{value}) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(Timestamp time);
  // NOLINTEND(google-explicit-constructor)
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is_null() const { return data_.index() == 0; }
  const Data& data() const { return data_; }

  /// The value as a T: by reference if that is a string, Bytes, a Decimal, an Array, a Map or a Row, and otherwise
  /// converted, so an int, a std::optional, a std::vector or a described struct will do. Throws BadRecord if the value
  /// is null, is of another kind or does not fit.
  template <class T>
  decltype(auto) as() const;

  /// Makes the value a T, keeping its memory if it is one already.
  template <class T>
  T& become() {
    T* const held = std::get_if<T>(&data_);
    return held != nullptr ? *held : data_.emplace<T>();
  }

  bool operator==(const Value&) const;

 private:
  [[noreturn]] void refuse(size_t wanted) const;

  Data data_;
};

/// The layout of a Row that has this schema. Viewing a Row of another schema throws BadRecord.
Layout row_layout(const Schema& schema);

namespace detail {

/// These two keep the memory that their target has. Fields are matched by name.
void store_value(const Value& value, const Layout& layout, void* slot);
void load_value(const Layout& layout, const void* slot, Value& value);
void store_row(const Row& row, const Layout& layout, void* base);
void load_row(const Layout& layout, const void* base, Row& row);

template <>
struct Shown<Row> {
  static void show(const Row& row, Encoder& out) { write_json(row_layout(row.schema()), &row, out); }
};

}  // namespace detail

template <class T>
decltype(auto) Value::as() const {
  if constexpr (can_hold<T> && !std::is_arithmetic_v<T>) {
    const T* const held = std::get_if<T>(&data_);
    if (held == nullptr) refuse(boost::mp11::mp_find<Data, T>::value);
    return *held;
  } else {
    if constexpr (can_hold<T>) {
      if (const T* const held = std::get_if<T>(&data_)) return T(*held);
    }
    T converted{};
    detail::store_value(*this, layout_of<T>(), &converted);
    return converted;
  }
}

template <class T>
decltype(auto) Row::get(size_t index) const {
  try {
    return (*this)[index].as<T>();
  } catch (const BadRecord&) {
    rethrow_in_field(schema_[index].name);
  }
}

template <detail::Record T>
Row to_row(const T& value) {
  Row row;
  detail::load_row(layout_of<T>(), &value, row);
  return row;
}

/// Takes the fields that T has, by name. An optional one may be missing. Throws BadRecord if the row does not fit.
template <detail::Record T>
T from_row(const Row& row) {
  T value{};
  detail::store_row(row, layout_of<T>(), &value);
  return value;
}

/// Beam's row encoding, for which both sides must know the schema.
void encode_row(const Row& row, Encoder& out);
void decode_row(const Schema& schema, Decoder& in, Row& row);

/// Each Row carries its schema, for where the graph does not know it. As keys, Rows are equal when their bytes are:
/// 0.0 is not -0.0.
template <>
struct Coder<Row> {
  static CoderSpec spec() { return {coder_urn::kRowWithSchema}; }
  static constexpr bool deterministic = true;
  static void encode(const Row& row, Encoder& out);
  static void decode(Decoder& in, Row& row);
};

}  // namespace millrace
