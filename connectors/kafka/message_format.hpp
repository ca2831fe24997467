#pragma once

#include <millrace/engine/transforms/convert.hpp>

#include <functional>

namespace millrace {

/// What a format may want to know of the messages that it will write.
struct MessageTarget {
  std::string topic;
  bool is_key = false;
};

/// Overwrites a Slot<T> from the bytes of a key or a value, which kPadding readable bytes follow, or throws BadRecord.
/// A string's slot may be left a view of those bytes. Used by one thread at a time.
using DecodeMessage = std::function<void(std::string_view bytes, void* slot)>;
/// Appends the bytes of the Slot<T> at `slot`, or throws BadRecord. Used by one thread at a time.
using EncodeMessage = std::function<void(const void* slot, Encoder& out)>;

/// How the keys or the values of messages become elements, and the reverse, with the type erased.
struct AnyMessageFormat {
  ElementTypePtr type;
  /// Its name and settings, for the graph's fingerprint. It holds no address and no secret.
  std::string description;
  /// These are called from any thread once the job runs, once for each lane. They may ask a server, and what they throw
  /// fails the job.
  std::function<DecodeMessage()> make_decoder;
  std::function<EncodeMessage(const MessageTarget&)> make_encoder;
  /// Optional, and called from any thread: fetches what a decoder will need for these bytes. It returns false while its
  /// server is away. The read then waits and asks again, and meanwhile the job takes checkpoints and can be stopped.
  std::function<bool(std::string_view bytes)> prepare;
};

/// For a format whose functions keep nothing from one message to the next.
inline AnyMessageFormat stateless_format(ElementTypePtr type, std::string description, const DecodeMessage& decode,
                                         const EncodeMessage& encode) {
  return {.type = std::move(type),
          .description = std::move(description),
          .make_decoder = [decode] { return decode; },
          .make_encoder = [encode](const MessageTarget& /*target*/) { return encode; }};
}

/// A format of elements of type T. formats.hpp has those that are built in.
template <Element T>
struct MessageFormat : AnyMessageFormat {};

}  // namespace millrace
