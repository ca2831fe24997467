#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/coders/bytes.hpp>
#include <millrace/windowing/time.hpp>

#include <optional>
#include <string_view>

namespace millrace {

/// A message that is being put together. It begins with a null key, a null value, no headers and no timestamp.
class MessageDraft {
 public:
  /// Asking for either makes it empty rather than null.
  Encoder& key() {
    has_key_ = true;
    return key_;
  }
  Encoder& value() {
    has_value_ = true;
    return value_;
  }
  void add_header(std::string_view name, std::optional<std::string_view> value);
  /// Without one, a message has the time at which it is sent. Throws BadRecord unless it is after the start of 1970.
  void set_timestamp(Timestamp time);

  void clear();
  /// Appends it in the form that kafka::Outgoing reads. Throws BadRecord if it is too large for any broker.
  void pack(Encoder& out) const;

 private:
  Encoder key_;
  Encoder value_;
  Encoder headers_;
  bool has_key_ = false;
  bool has_value_ = false;
  int64_t millis_ = 0;
};

namespace kafka {

/// A message that waits to be sent, as a view of its packed form, which checkpoints hold too:
///
///   the size of the rest in 4 bytes, big-endian; its timestamp in milliseconds as a varint, or 0; the key; the value;
///   and for each header its name, with a varint size before it, and its value.
///
/// A key or a value is a varint, 0 for null and otherwise its size plus 1, and then its bytes.
struct Outgoing {
  using Nullable = std::optional<std::string_view>;

  /// Takes the next one. Throws DecodeError.
  static Outgoing unpack(Decoder& in);
  /// The size of the first message in `bytes`, or 0 unless all of it is there.
  static size_t size_of_first(std::string_view bytes);

  void for_each_header(FunctionRef<void(std::string_view name, Nullable value)> visit) const;
  /// At least what a broker counts for it, uncompressed and in a batch of its own.
  size_t size_on_wire() const;

  int64_t millis = 0;
  Nullable key;
  Nullable value;
  std::string_view packed_headers;
};

}  // namespace kafka
}  // namespace millrace
