#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/portable/parts/bundle.hpp>
#include <millrace/engine/runtime/element_buffer.hpp>

// Elements and timers as the Fn API carries them.

namespace millrace::portable {

/// What a runner is told of a type. Packets, restrictions and strings are in Beam's own coders, and all else is opaque
/// bytes, so that no runner has a coder to rewrite.
CoderSpec wire_coder(const ElementType& type);
bool is_in_global_window(const CollectionNode& collection);

/// A window of a collection, as in a state key.
std::string encode_window(const CollectionNode& collection, const Window& window);

/// Beam's windowed values of one collection.
class WireCoder {
 public:
  explicit WireCoder(const CollectionNode& collection);

  void encode(const Batch& batch, size_t row, Encoder& out);
  /// The value alone, without its size if it is all one string.
  std::string encode_alone(const Batch& batch, size_t row);

  /// Adds one value to those in hand, once for each of its windows. Throws DecodeError, having added nothing, if the
  /// bytes end too soon.
  void decode(Decoder& in);
  size_t decoded() const { return timestamps_.size(); }
  /// Valid until the next clear().
  Batch batch() const;
  void clear();

 private:
  ElementTypePtr type_;
  bool is_opaque_;
  bool is_global_;
  Encoder value_;

  std::unique_ptr<Column> column_;
  StringArena arena_;
  std::vector<Timestamp> timestamps_;
  std::vector<Window> windows_;
  std::vector<PaneInfo> panes_;
};

/// Timers have keys of bytes, and are in the global window.
void encode_timer(std::string_view key, std::string_view tag, const std::optional<TimerSetting>& setting, Encoder& out);
struct FiredWireTimer {
  std::string_view key;
  /// Unless it is cleared.
  std::optional<Timestamp> time;
};
FiredWireTimer decode_timer(Decoder& in);

}  // namespace millrace::portable
