#pragma once

#include <millrace/engine/coders/bytes.hpp>

#include <concepts>
#include <string>
#include <vector>

namespace millrace {

/// A coder as plain data, in the shape of Beam's Runner API.
struct CoderSpec {
  std::string urn;
  std::string payload;
  std::vector<CoderSpec> components;

  bool operator==(const CoderSpec&) const = default;
};

/// Short, stable, and different for different coders, such as "kv<string_utf8, varint>".
std::string to_string(const CoderSpec& coder);

/// How a T becomes bytes, in Beam's nested context. Specialise it for a type of your own that is not a described
/// struct:
///
///   static CoderSpec spec();
///   static constexpr bool deterministic;            // Equal values give equal bytes. Keys need this.
///   static void encode(const T& value, Encoder& out);
///   static void decode(Decoder& in, T& value);      // Overwrites all of `value`, and may reuse its memory.
template <class T>
struct Coder;

template <class T>
concept Codable = requires(const T& value, T& slot, Encoder& out, Decoder& in) {
  { Coder<T>::spec() } -> std::same_as<CoderSpec>;
  Coder<T>::encode(value, out);
  Coder<T>::decode(in, slot);
};

}  // namespace millrace
