#pragma once

// nlohmann::json as an element, or as a member of a described struct. Include this before any pipeline that uses one.

#include <millrace/engine/coders/coders.hpp>

#include <nlohmann/json.hpp>

namespace millrace {

template <>
struct TextForm<nlohmann::json> {
  /// The text goes into JSON as it is, not as a string.
  static constexpr bool is_json = true;

  static void write(const nlohmann::json& value, Encoder& out) {
    try {
      out.raw(value.dump());
    } catch (const nlohmann::json::exception& error) {
      throw BadRecord(error.what());
    }
  }
  static void read(std::string_view text, nlohmann::json& value) {
    try {
      value = nlohmann::json::parse(text);
    } catch (const nlohmann::json::exception& error) {
      throw BadRecord(error.what());
    }
  }
};

/// Its text. Not deterministic, since 1 equals 1.0.
template <>
struct Coder<nlohmann::json> {
  static CoderSpec spec() { return {coder_urn::kString}; }
  static constexpr bool deterministic = false;
  static void encode(const nlohmann::json& value, Encoder& out) {
    detail::FieldCoder<nlohmann::json>::encode(value, out);
  }
  static void decode(Decoder& in, nlohmann::json& value) { detail::FieldCoder<nlohmann::json>::decode(in, value); }
};

}  // namespace millrace
