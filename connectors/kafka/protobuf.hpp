#pragma once

#include <millrace/connectors/kafka/message_format.hpp>

#include <climits>

// Classes that protoc generated, as elements and as messages. The program links protobuf; the library does not.

namespace millrace {

template <class T>
concept ProtobufMessage = std::semiregular<T> && requires(T message, uint8_t* bytes) {
  message.ParsePartialFromArray(bytes, 0);
  message.SerializeWithCachedSizesToArray(bytes);
};

namespace detail {

/// Without the header that Confluent's serializers put first, if it has one: no message starts with its zero byte.
std::string_view protobuf_body(std::string_view bytes);

template <ProtobufMessage T>
bool parse_protobuf(std::string_view bytes, T& message) {
  return bytes.size() <= INT_MAX && message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

template <ProtobufMessage T>
void append_protobuf(const T& message, bool is_sized, Encoder& out) {
  const size_t size = message.ByteSizeLong();
  if (size > INT_MAX) throw BadRecord("a Protobuf message cannot be larger than 2 GiB");
  if (is_sized) out.varint(size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(out.extend(size)));
}

template <ProtobufMessage T>
void require_fields(const T& message) {
  if (!message.IsInitialized()) throw BadRecord("it lacks required fields: " + message.InitializationErrorString());
}

}  // namespace detail

/// Equal messages may have different bytes, so they cannot be keys.
template <ProtobufMessage T>
struct Coder<T> {
  static CoderSpec spec() { return {"millrace:coder:protobuf:v1", std::string(T().GetTypeName())}; }
  static constexpr bool deterministic = false;
  static void encode(const T& message, Encoder& out) { detail::append_protobuf(message, true, out); }
  static void decode(Decoder& in, T& message) {
    if (!detail::parse_protobuf(in.sized(), message))
      Decoder::fail("the bytes are not a Protobuf message of this type");
  }
};

namespace KafkaFormat {

template <ProtobufMessage T>
MessageFormat<T> protobuf() {
  const auto decode = [](std::string_view bytes, void* slot) {
    T& message = *static_cast<T*>(slot);
    if (!detail::parse_protobuf(detail::protobuf_body(bytes), message))
      throw BadRecord("it is not a Protobuf message of type " + std::string(message.GetTypeName()));
    detail::require_fields(message);
  };
  const auto encode = [](const void* slot, Encoder& out) {
    detail::require_fields(*static_cast<const T*>(slot));
    detail::append_protobuf(*static_cast<const T*>(slot), false, out);
  };
  return {stateless_format(element_type<T>(), "protobuf " + Coder<T>::spec().payload, decode, encode)};
}

}  // namespace KafkaFormat
}  // namespace millrace
