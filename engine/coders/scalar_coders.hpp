#pragma once

#include <millrace/engine/base/kv.hpp>
#include <millrace/engine/coders/coder.hpp>
#include <millrace/engine/coders/urns.hpp>
#include <millrace/engine/schema/scalars.hpp>
#include <millrace/windowing/pane.hpp>
#include <millrace/windowing/window.hpp>

#include <bit>
#include <chrono>
#include <type_traits>

namespace millrace {

template <>
struct Coder<std::string> {
  static CoderSpec spec() { return {coder_urn::kString}; }
  static constexpr bool deterministic = true;
  static void encode(const std::string& value, Encoder& out) { out.sized(value); }
  static void decode(Decoder& in, std::string& value) { value.assign(in.sized()); }
};

template <>
struct Coder<Bytes> {
  static CoderSpec spec() { return {coder_urn::kBytes}; }
  static constexpr bool deterministic = true;
  static void encode(const Bytes& value, Encoder& out) { out.sized(value.data); }
  static void decode(Decoder& in, Bytes& value) { value.data.assign(in.sized()); }
};

/// An empty string of bytes: a stream of values that take no room could not be counted.
template <>
struct Coder<Unit> {
  static CoderSpec spec() { return {coder_urn::kBytes}; }
  static constexpr bool deterministic = true;
  static void encode(Unit, Encoder& out) { out.byte(0); }
  static void decode(Decoder& in, Unit&) {
    if (in.byte() != 0) Decoder::fail("a Unit is not empty");
  }
};

template <>
struct Coder<bool> {
  static CoderSpec spec() { return {coder_urn::kBool}; }
  static constexpr bool deterministic = true;
  static void encode(bool value, Encoder& out) { out.byte(value ? 1 : 0); }
  static void decode(Decoder& in, bool& value) {
    const uint8_t byte = in.byte();
    if (byte > 1) Decoder::fail("a flag is neither 0 nor 1");
    value = byte == 1;
  }
};

template <std::integral T>
  requires(sizeof(T) <= sizeof(uint64_t))
struct Coder<T> {
  static CoderSpec spec() { return {coder_urn::kVarint}; }
  static constexpr bool deterministic = true;
  static void encode(T value, Encoder& out) { out.varint(static_cast<uint64_t>(value)); }
  static void decode(Decoder& in, T& value) {
    const uint64_t bits = in.varint();
    value = static_cast<T>(bits);
    if (static_cast<uint64_t>(value) != bits) Decoder::fail("an integer is out of its type's range");
  }
};

/// Not deterministic, as in Beam: 0.0 equals -0.0, and NaN has many forms.
template <>
struct Coder<double> {
  static CoderSpec spec() { return {coder_urn::kDouble}; }
  static constexpr bool deterministic = false;
  static void encode(double value, Encoder& out) { out.big_endian64(std::bit_cast<uint64_t>(value)); }
  static void decode(Decoder& in, double& value) { value = std::bit_cast<double>(in.big_endian64()); }
};

template <>
struct Coder<float> {
  static CoderSpec spec() { return {coder_urn::kFloat}; }
  static constexpr bool deterministic = false;
  static void encode(float value, Encoder& out) { out.big_endian32(std::bit_cast<uint32_t>(value)); }
  static void decode(Decoder& in, float& value) { value = std::bit_cast<float>(in.big_endian32()); }
};

/// As Java's BigDecimalCoder.
template <>
struct Coder<Decimal> {
  static CoderSpec spec() { return {coder_urn::kDecimal}; }
  static constexpr bool deterministic = true;
  static void encode(const Decimal& value, Encoder& out);
  static void decode(Decoder& in, Decimal& value);
};

/// Big-endian with the sign bit flipped, so that the bytes sort as the times do.
template <>
struct Coder<Timestamp> {
  static CoderSpec spec() { return {coder_urn::kTimestamp}; }
  static constexpr bool deterministic = true;
  static void encode(Timestamp value, Encoder& out) { out.big_endian64(static_cast<uint64_t>(value.millis()) ^ kSign); }
  static void decode(Decoder& in, Timestamp& value) {
    value = Timestamp::from_millis(static_cast<int64_t>(in.big_endian64() ^ kSign));
  }

 private:
  static constexpr uint64_t kSign = uint64_t{1} << 63;
};

template <>
struct Coder<Window> {
  static CoderSpec spec() { return {coder_urn::kIntervalWindow}; }
  static constexpr bool deterministic = true;
  static void encode(const Window& value, Encoder& out) {
    Coder<Timestamp>::encode(value.end, out);
    out.varint(bits(value.end) - bits(value.start));
  }
  static void decode(Decoder& in, Window& value) {
    Coder<Timestamp>::decode(in, value.end);
    value.start = Timestamp::from_millis(static_cast<int64_t>(bits(value.end) - in.varint()));
  }

 private:
  static uint64_t bits(Timestamp time) { return static_cast<uint64_t>(time.millis()); }
};

/// As inside Beam's windowed values.
template <>
struct Coder<PaneInfo> {
  static CoderSpec spec() { return {coder_urn::kPane}; }
  static constexpr bool deterministic = true;
  static void encode(const PaneInfo& value, Encoder& out);
  static void decode(Decoder& in, PaneInfo& value);
};

namespace detail {

/// For a type that only gives a meaning to a number: the number's `Type`, unwrap() and wrap().
template <class T>
struct Wrapped {};

template <class T>
  requires std::is_enum_v<T>
struct Wrapped<T> {
  using Type = std::underlying_type_t<T>;
  static Type unwrap(T value) { return static_cast<Type>(value); }
  static T wrap(Type number) { return static_cast<T>(number); }
};

template <class Rep, class Period>
struct Wrapped<std::chrono::duration<Rep, Period>> {
  using Type = Rep;
  static Rep unwrap(std::chrono::duration<Rep, Period> value) { return value.count(); }
  static auto wrap(Rep number) { return std::chrono::duration<Rep, Period>(number); }
};

template <class Span>
struct Wrapped<std::chrono::sys_time<Span>> {
  using Type = typename Span::rep;
  static Type unwrap(std::chrono::sys_time<Span> value) { return value.time_since_epoch().count(); }
  static auto wrap(Type number) { return std::chrono::sys_time<Span>(Span(number)); }
};

template <>
struct Wrapped<TimeOfDay> {
  using Type = int64_t;
  static int64_t unwrap(TimeOfDay value) { return value.since_midnight.count(); }
  static TimeOfDay wrap(int64_t number) { return {std::chrono::nanoseconds(number)}; }
};

template <class T>
concept WrappedNumber = requires { typename Wrapped<T>::Type; };

}  // namespace detail

/// Enums, durations, dates and times are their numbers.
template <detail::WrappedNumber T>
struct Coder<T> {
  using Number = typename detail::Wrapped<T>::Type;

  static CoderSpec spec() { return Coder<Number>::spec(); }
  static constexpr bool deterministic = Coder<Number>::deterministic;
  static void encode(T value, Encoder& out) { Coder<Number>::encode(detail::Wrapped<T>::unwrap(value), out); }
  static void decode(Decoder& in, T& value) {
    Number number;
    Coder<Number>::decode(in, number);
    value = detail::Wrapped<T>::wrap(number);
  }
};

}  // namespace millrace
