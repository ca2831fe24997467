#pragma once

#include <millrace/engine/coders/compound_coders.hpp>
#include <millrace/engine/coders/row_encoding.hpp>
#include <millrace/engine/schema/layout_of.hpp>

namespace millrace {
namespace detail {

/// How a T is written as a field of a row, which for some types is not how Coder<T> writes it alone.
template <class T>
struct FieldCoder {
  static constexpr Kind kind = kind_of<T>();
  /// Written as its text or its Coder's bytes, behind their length.
  static constexpr bool is_sized = Textual<T> || (kind == Kind::bytes && !std::same_as<T, Bytes>);
  static_assert(Textual<T> || Record<T> || Collection<T> || Codable<T>,
                "A member of a described struct needs a BOOST_DESCRIBE_STRUCT line or a Coder of its own.");

  static constexpr bool deterministic() {
    if constexpr (Textual<T> && !Codable<T>) {
      return true;
    } else if constexpr (kind == Kind::row) {
      return []<class... Ts>(std::tuple<Ts...>*) {
        return (FieldCoder<Ts>::deterministic() && ...);
      }(static_cast<typename Parts<T>::Types*>(nullptr));
    } else if constexpr (kind == Kind::array || kind == Kind::map) {
      return !Unordered<T> && FieldCoder<Item<T>>::deterministic();
    } else {
      return Coder<T>::deterministic;
    }
  }

  static void encode(const T& value, Encoder& out) {
    if constexpr (is_sized) {
      const size_t start = out.size();
      if constexpr (Textual<T>) {
        TextForm<T>::write(value, out);
      } else {
        Coder<T>::encode(value, out);
      }
      prefix_length(start, out);
    } else if constexpr (kind == Kind::timestamp && ClockTime<T>) {
      encode_instant(precision_of_tick(tick_of<T>()), Wrapped<T>::unwrap(value), tick_of<T>(), out);
    } else if constexpr (is_integer(kind) && WrappedNumber<T>) {
      FieldCoder<typename Wrapped<T>::Type>::encode(Wrapped<T>::unwrap(value), out);
    } else if constexpr (is_integer(kind)) {
      encode_integer(kind, static_cast<int64_t>(value), out);
    } else if constexpr (kind == Kind::row) {
      encode_row(value, out);
    } else if constexpr (kind == Kind::map) {
      encode_count(value.size(), out);
      for (const auto& [key, mapped] : value) {
        FieldCoder<typename T::key_type>::encode(key, out);
        FieldCoder<typename T::mapped_type>::encode(mapped, out);
      }
    } else if constexpr (kind == Kind::array) {
      encode_count(value.size(), out);
      for (const auto& item : value) FieldCoder<Item<T>>::encode(item, out);
    } else {
      Coder<T>::encode(value, out);
    }
  }

  static void decode(Decoder& in, T& value) {
    if constexpr (Textual<T>) {
      TextForm<T>::read(in.sized(), value);
    } else if constexpr (is_sized) {
      Decoder inner(in.sized());
      Coder<T>::decode(inner, value);
      expect_end(inner);
    } else if constexpr (kind == Kind::timestamp && ClockTime<T>) {
      value = Wrapped<T>::wrap(decode_instant(precision_of_tick(tick_of<T>()), tick_of<T>(), in));
    } else if constexpr (is_integer(kind) && WrappedNumber<T>) {
      typename Wrapped<T>::Type number;
      FieldCoder<decltype(number)>::decode(in, number);
      value = Wrapped<T>::wrap(number);
    } else if constexpr (is_integer(kind)) {
      const int64_t number = decode_integer(kind, in);
      value = static_cast<T>(number);
      if (static_cast<int64_t>(value) != number) Decoder::fail("an integer is out of its type's range");
    } else if constexpr (kind == Kind::row) {
      decode_row(in, value);
    } else if constexpr (kind == Kind::map) {
      decode_items(in, value, [](Decoder& from, Item<T>& entry) {
        FieldCoder<typename T::key_type>::decode(from, entry.first);
        FieldCoder<typename T::mapped_type>::decode(from, entry.second);
      });
    } else if constexpr (kind == Kind::array) {
      decode_items(in, value, [](Decoder& from, Item<T>& item) { FieldCoder<Item<T>>::decode(from, item); });
    } else {
      Coder<T>::decode(in, value);
    }
  }

 private:
  static void encode_row(const T& value, Encoder& out) {
    char nulls[Parts<T>::count / 8 + 1] = {};
    size_t index = 0;
    Parts<T>::visit(value, [&]<class Part>(const char*, [[maybe_unused]] const Part& part) {
      if constexpr (Nullable<Part>) {
        if (!part) RowHead::mark_null(nulls, index);
      }
      ++index;
    });
    RowHead::write(Parts<T>::count, {nulls, sizeof nulls}, out);
    Parts<T>::visit(value, [&]<class Part>(const char*, const Part& part) {
      if constexpr (!Nullable<Part>) {
        FieldCoder<Part>::encode(part, out);
      } else if (part) {
        FieldCoder<Part>::Present::encode(*part, out);
      }
    });
  }

  static void decode_row(Decoder& in, T& value) {
    const RowHead head(in, Parts<T>::count);
    size_t index = 0;
    Parts<T>::visit(value, [&]<class Part>(const char*, Part& part) {
      const bool is_null = head.is_null(index++);
      if constexpr (Nullable<Part>) {
        if (is_null) return part.reset();
        FieldCoder<Part>::Present::decode(in, part ? *part : part.emplace());
      } else {
        if (is_null) Decoder::fail("a field that is not optional is null");
        FieldCoder<Part>::decode(in, part);
      }
    });
  }
};

/// Inside an array or a map, where a flag stands in for the row's bit.
template <class T>
  requires(!is_optional<T>)
struct FieldCoder<std::optional<T>> {
  using Present = FieldCoder<T>;

  static constexpr bool deterministic() { return Present::deterministic(); }
  static void encode(const std::optional<T>& value, Encoder& out) {
    Coder<bool>::encode(value.has_value(), out);
    if (value) Present::encode(*value, out);
  }
  static void decode(Decoder& in, std::optional<T>& value) {
    bool present = false;
    Coder<bool>::decode(in, present);
    if (!present) return value.reset();
    Present::decode(in, value ? *value : value.emplace());
  }
};

}  // namespace detail

/// A described struct is one of Beam's rows, with its schema as the payload.
template <Described T>
  requires(!detail::Collection<T>)
struct Coder<T> {
  static CoderSpec spec() { return {coder_urn::kRow, schema_of<T>().to_proto()}; }
  static constexpr bool deterministic = detail::FieldCoder<T>::deterministic();
  static void encode(const T& value, Encoder& out) { detail::FieldCoder<T>::encode(value, out); }
  static void decode(Decoder& in, T& value) { detail::FieldCoder<T>::decode(in, value); }
};

}  // namespace millrace
