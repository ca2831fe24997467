#pragma once

#include <millrace/engine/base/kv.hpp>
#include <millrace/engine/coders/collections.hpp>
#include <millrace/engine/coders/scalar_coders.hpp>
#include <millrace/engine/schema/kind.hpp>

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>

#include <tuple>

namespace millrace {

/// A struct with a BOOST_DESCRIBE_STRUCT line.
template <class T>
concept Described = boost::describe::has_describe_members<T>::value && std::is_class_v<T>;

/// Specialise this to make a type of your own a string in schemas, JSON and CSV:
///
///   static void write(const T& value, Encoder& out);
///   static void read(std::string_view text, T& value);  // Throws BadRecord.
template <class T>
struct TextForm;

namespace detail {

template <class T>
concept Textual = requires(std::string_view text, T& value) { TextForm<T>::read(text, value); };

/// The parts of a type that is a row in a schema: `count`, and visit(value, f), which calls f(name, part) for each.
/// Parts that only have a position have a null name.
template <class T>
struct Parts {};

template <class T, class Members>
struct DescribedParts;

template <class T, template <class...> class List, class... Members>
struct DescribedParts<T, List<Members...>> {
  static constexpr size_t count = sizeof...(Members);
  using Types = std::tuple<std::remove_cvref_t<decltype(std::declval<T&>().*Members::pointer)>...>;
  static void visit([[maybe_unused]] auto& value, [[maybe_unused]] auto&& f) {
    (f(Members::name, value.*Members::pointer), ...);
  }
};

inline constexpr unsigned kEveryMember =
    boost::describe::mod_any_access | boost::describe::mod_inherited | boost::describe::mod_hidden;

template <Described T>
struct Parts<T> : DescribedParts<T, boost::describe::describe_members<T, kEveryMember>> {};

template <class K, class V>
struct Parts<KV<K, V>> {
  static constexpr size_t count = 2;
  using Types = std::tuple<K, V>;
  static void visit(auto& kv, auto&& f) {
    f("key", kv.key);
    f("value", kv.value);
  }
};

template <class... Ts>
struct Parts<std::tuple<Ts...>> {
  static constexpr size_t count = sizeof...(Ts);
  using Types = std::tuple<Ts...>;
  static void visit(auto& tuple, auto&& f) {
    std::apply([&](auto&... parts) { (f(nullptr, parts), ...); }, tuple);
  }
};

template <class A, class B>
struct Parts<std::pair<A, B>> : Parts<std::tuple<A, B>> {};

template <>
struct Parts<Unit> : Parts<std::tuple<>> {
  static void visit(const Unit&, auto&&) {}
};

template <class T>
concept Record = requires { Parts<T>::count; };

/// A sys_time that counts whole ticks of at least a nanosecond.
template <class T>
concept ClockTime =
    std::same_as<T, std::chrono::sys_time<typename T::duration>> && std::signed_integral<typename T::rep> &&
    std::convertible_to<typename T::duration, std::chrono::nanoseconds>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(int64_t);

/// Unsigned types take the next wider kind, which Beam's other SDKs understand.
constexpr Kind integer_kind(size_t size, bool is_signed) {
  const size_t bytes = is_signed ? size : 2 * size;
  return bytes == 1   ? Kind::int8
         : bytes == 2 ? Kind::int16
         : bytes == 4 ? Kind::int32
         : bytes == 8 ? Kind::int64
                      : Kind::uint64;
}

/// The field that a T becomes. A type with no better form is bytes, written by its Coder.
template <class T>
constexpr Kind kind_of() {
  if constexpr (std::same_as<T, std::string> || Textual<T>) {
    return Kind::string;
  } else if constexpr (std::same_as<T, bool>) {
    return Kind::boolean;
  } else if constexpr (Integer<T>) {
    return integer_kind(sizeof(T), std::is_signed_v<T>);
  } else if constexpr (std::same_as<T, float>) {
    return Kind::float32;
  } else if constexpr (std::same_as<T, double>) {
    return Kind::float64;
  } else if constexpr (std::same_as<T, Decimal>) {
    return Kind::decimal;
  } else if constexpr (std::same_as<T, Date>) {
    return Kind::date;
  } else if constexpr (std::same_as<T, TimeOfDay>) {
    return Kind::time;
  } else if constexpr (std::same_as<T, Timestamp> || ClockTime<T>) {
    return Kind::timestamp;
  } else if constexpr (WrappedNumber<T>) {
    return kind_of<typename Wrapped<T>::Type>();
  } else if constexpr (Record<T>) {
    return Kind::row;
  } else if constexpr (Collection<T>) {
    return MapLike<T> ? Kind::map : Kind::array;
  } else {
    return Kind::bytes;
  }
}

/// The length in nanoseconds of what a timestamp type counts.
template <class T>
constexpr int64_t tick_of() {
  if constexpr (ClockTime<T>) {
    return std::chrono::nanoseconds(typename T::duration(1)).count();
  } else {
    return std::chrono::nanoseconds(Duration(1)).count();
  }
}

constexpr TimePrecision precision_of_tick(int64_t nanos) {
  return nanos % 1'000'000 == 0 ? TimePrecision::millis
         : nanos % 1000 == 0    ? TimePrecision::micros
                                : TimePrecision::nanos;
}

struct Enumerator {
  std::string_view name;
  int64_t value;
};

/// A value that has no name is written as its number. Names are read in any letter case.
void write_enumerator(std::initializer_list<Enumerator> all, int64_t value, Encoder& out);
int64_t read_enumerator(std::initializer_list<Enumerator> all, std::string_view text);

template <class T, class Enumerators>
struct EnumText;

template <class T, template <class...> class List, class... Es>
struct EnumText<T, List<Es...>> {
  static void write(T value, Encoder& out) {
    write_enumerator({{Es::name, static_cast<int64_t>(Es::value)}...}, static_cast<int64_t>(value), out);
  }
  static void read(std::string_view text, T& value) {
    const int64_t number = read_enumerator({{Es::name, static_cast<int64_t>(Es::value)}...}, text);
    value = static_cast<T>(static_cast<std::underlying_type_t<T>>(number));
    if (static_cast<int64_t>(value) != number) throw BadRecord("the number is out of its enum's range");
  }
};

}  // namespace detail

/// An enum with a BOOST_DESCRIBE_ENUM line goes by its names.
template <class T>
  requires boost::describe::has_describe_enumerators<T>::value
struct TextForm<T> : detail::EnumText<T, boost::describe::describe_enumerators<T>> {};

}  // namespace millrace
