#pragma once

#include <millrace/engine/options/quantities.hpp>

#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>

#include <array>
#include <chrono>
#include <concepts>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// How a flag's text becomes a T. Specialise it for a type of your own:
///
///   static std::string placeholder();          // Stands for the value in --help.
///   static T parse(std::string_view text);     // Throws a std::exception that says what is wrong.
///   static std::string format(const T& value); // parse() reads this back.
template <class T>
struct OptionValue;

template <class T>
concept OptionScalar = requires(std::string_view text) {
  { OptionValue<T>::parse(text) } -> std::same_as<T>;
};

namespace detail {

__int128_t parse_integer(std::string_view text, __int128_t min, __int128_t max);
/// The index of `text` in `choices`.
size_t parse_choice(std::string_view text, std::span<const char* const> choices);
std::string join_choices(std::span<const char* const> choices);

template <class Descriptors>
struct Enumerators;
template <template <class...> class List, class... Descriptor>
struct Enumerators<List<Descriptor...>> {
  static constexpr std::array names{Descriptor::name...};
  static constexpr std::array values{Descriptor::value...};
};

}  // namespace detail

template <>
struct OptionValue<std::string> {
  static std::string placeholder() { return "TEXT"; }
  static std::string parse(std::string_view text) { return std::string(text); }
  static std::string format(const std::string& value) { return value; }
};

template <>
struct OptionValue<bool> {
  static std::string placeholder() { return "true|false"; }
  static bool parse(std::string_view text);
  static std::string format(bool value) { return value ? "true" : "false"; }
};

template <>
struct OptionValue<char> {
  static std::string placeholder() { return "CHARACTER"; }
  static char parse(std::string_view text);
  static std::string format(char value) { return {value}; }
};

template <std::integral T>
struct OptionValue<T> {
  static std::string placeholder() { return "N"; }
  static T parse(std::string_view text) {
    return static_cast<T>(detail::parse_integer(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  }
  static std::string format(T value) { return std::to_string(value); }
};

template <>
struct OptionValue<double> {
  static std::string placeholder() { return "NUMBER"; }
  static double parse(std::string_view text);
  static std::string format(double value);
};

template <>
struct OptionValue<float> : OptionValue<double> {
  static float parse(std::string_view text);
  static std::string format(float value);
};

template <class T>
  requires boost::describe::has_describe_enumerators<T>::value
struct OptionValue<T> {
  using Choices = detail::Enumerators<boost::describe::describe_enumerators<T>>;

  static std::string placeholder() { return detail::join_choices(Choices::names); }
  static T parse(std::string_view text) { return Choices::values[detail::parse_choice(text, Choices::names)]; }
  static std::string format(T value) {
    for (size_t i = 0; i < Choices::values.size(); ++i) {
      if (Choices::values[i] == value) return Choices::names[i];
    }
    return std::to_string(static_cast<int64_t>(value));
  }
};

template <class Period>
struct OptionValue<std::chrono::duration<int64_t, Period>> {
  using Span = std::chrono::duration<int64_t, Period>;

  static std::string placeholder() { return "DURATION"; }
  static Span parse(std::string_view text) { return Span(parse_duration(text, Span(1))); }
  static std::string format(Span value) { return format_duration(value.count(), Span(1)); }
};

template <>
struct OptionValue<ByteSize> {
  static std::string placeholder() { return "SIZE"; }
  static ByteSize parse(std::string_view text) { return parse_size(text); }
  static std::string format(ByteSize value) { return to_string(value); }
};

}  // namespace millrace
