#pragma once

#include <millrace/engine/base/iterable.hpp>
#include <millrace/engine/portable/parts/bundle.hpp>
#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/state/key_codec.hpp>
#include <millrace/windowing/strategy.hpp>

// What a runner shuffles. It pays for each element and understands none of our types, so many elements travel as one
// packet of bytes, under a key that stands for many keys wherever that gives the same result.

namespace millrace::portable {

using Packet = KV<Bytes, Bytes>;
using PacketGroup = KV<Bytes, Iterable<Bytes>>;

/// Finite input is spread over this many keys. The runner holds all of one key's packets in memory at once.
inline constexpr uint32_t kFiniteBuckets = 4096;

inline uint32_t bucket_of(uint32_t hash, uint32_t buckets) { return (uint64_t{hash} * buckets) >> 32; }

/// Numbers one operator's packets, so that their receiver can put them in the order in which they were sent.
class PacketSender {
 public:
  PacketSender();

  /// Where the contents of the next packet go.
  Encoder& begin();
  /// To a stamped outlet.
  void send(std::string_view key, Outlet& out);
  void send(uint32_t bucket, Outlet& out);

 private:
  std::string name_;
  uint64_t count_ = 0;
  Encoder bytes_;
};

std::string_view contents_of(const Bytes& packet);
/// The contents of each. Those of one sender are in order.
std::vector<std::string_view> contents_of(const PacketGroup& group);

/// An operator sends its packets when it holds about this much.
inline constexpr size_t kMostHeldBytes = size_t{32} << 20;

/// Rejects the rows whose windows have expired.
class LateFilter {
 public:
  explicit LateFilter(std::function<Timestamp(const Window&)> expiry) : expiry_(std::move(expiry)) {}
  /// It borrows the strategy.
  explicit LateFilter(const WindowingStrategy& windowing)
      : expiry_([&windowing](const Window& window) { return windowing.expiry(window); }) {}
  /// The others, until the next call.
  Selection timely_rows(const Batch& batch, Timestamp watermark, NodeContext& context);

 private:
  std::function<Timestamp(const Window&)> expiry_;
  std::vector<uint32_t> rows_;
};

/// Which elements share a packet's key.
struct Routing {
  enum class By : uint8_t { nothing, bucket, key, turn };

  By by = By::nothing;
  /// Null if all elements have one key.
  KeyReader read_keys = nullptr;
  /// Which of its receiver's inputs this is.
  size_t input = 0;
  /// Set if late elements are to be rejected.
  std::optional<WindowingStrategy> windowing;
};

/// From elements to packets in the global window. A runner's watermark waits only for the timestamps of what is on its
/// way, so a packet's is no later than its elements' or than that of what they were made from. The contents are the
/// input's number, the sender's watermark, and what encode_elements() writes.
Implementation pack(ElementTypePtr type, Routing routing, Bundle& bundle);
/// Calls `take` with the input's number, the watermark and the elements of a packet's contents, unless that is empty.
void unpack(std::string_view contents, std::span<const ElementTypePtr> types,
            FunctionRef<void(size_t, Timestamp, const Batch&)> take);
/// From packets back to their elements.
Implementation unpack_all(ElementTypePtr type, Bundle& bundle);
/// From groups of packets to packets.
Implementation ungroup();
/// From an impulse to an empty packet, so that a receiver that goes by nothing runs although it has no input.
Implementation send_empty_packet();

}  // namespace millrace::portable
