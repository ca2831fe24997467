#pragma once

#include <millrace/engine/options/option_value.hpp>
#include <millrace/engine/options/secret.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// One member of an options struct, with its type erased. It borrows the member.
struct OptionField {
  /// An `optional` flag may stand alone, for the empty text.
  enum class Shape : uint8_t { single, toggle, list, secret, optional };
  using Texts = std::vector<std::string>;

  /// The member's name.
  std::string name;
  void* member = nullptr;
  Shape shape = Shape::single;
  std::string placeholder;
  /// Overwrites the member. Only a list takes any other number of texts than one.
  void (*assign)(void* member, const Texts& texts) = nullptr;
  /// Gives no text for a secret, an empty list or an unset optional.
  Texts (*format)(const void* member) = nullptr;

  bool of_pipeline = false;
  bool required = false;
  std::string help;
  std::string variable;
  Texts default_texts;
};

/// The part of an OptionField that depends on the member's type.
template <class T>
struct MemberAccess {
  static_assert(OptionScalar<T>,
                "An option is a string, bool, number, described enum, duration, ByteSize or Secret, or a vector or "
                "optional of one. For another type, specialise mr::OptionValue.");
  static constexpr auto kShape = std::same_as<T, bool> ? OptionField::Shape::toggle : OptionField::Shape::single;
  static std::string placeholder() { return OptionValue<T>::placeholder(); }
  static T parse(const OptionField::Texts& texts) { return OptionValue<T>::parse(texts.front()); }
  static OptionField::Texts format(const T& value) { return {OptionValue<T>::format(value)}; }
};

template <>
struct MemberAccess<Secret> {
  static constexpr auto kShape = OptionField::Shape::secret;
  static std::string placeholder() { return "SECRET"; }
  static Secret parse(const OptionField::Texts& texts) { return Secret(texts.front()); }
  static OptionField::Texts format(const Secret& /*value*/) { return {}; }
};

template <class T>
struct MemberAccess<std::optional<T>> : MemberAccess<T> {
  static OptionField::Texts format(const std::optional<T>& value) {
    return value ? MemberAccess<T>::format(*value) : OptionField::Texts();
  }
};

template <OptionScalar T>
struct MemberAccess<std::vector<T>> {
  static constexpr auto kShape = OptionField::Shape::list;
  static std::string placeholder() { return OptionValue<T>::placeholder() + ",..."; }
  static std::vector<T> parse(const OptionField::Texts& texts) {
    std::vector<T> values;
    values.reserve(texts.size());
    for (const std::string& text : texts) values.push_back(OptionValue<T>::parse(text));
    return values;
  }
  static OptionField::Texts format(const std::vector<T>& values) {
    OptionField::Texts texts;
    texts.reserve(values.size());
    for (const T& value : values) texts.push_back(OptionValue<T>::format(value));
    return texts;
  }
};

}  // namespace millrace::detail
