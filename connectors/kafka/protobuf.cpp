#include <millrace/connectors/kafka/avro/binary.hpp>
#include <millrace/connectors/kafka/protobuf.hpp>

namespace millrace {

std::string_view detail::protobuf_body(std::string_view bytes) {
  if (!bytes.starts_with('\0')) return bytes;
  // After the schema's id comes the path to the message's type within the schema, in Avro's kind of numbers.
  try {
    Decoder in(bytes);
    in.raw(5);
    for (size_t count = avro::read_size(in); count > 0; --count) in.varint();
    return in.raw(in.remaining());
  } catch (const DecodeError&) {
    throw BadRecord("it is not a Protobuf message: it starts with a zero byte");
  }
}

}  // namespace millrace
