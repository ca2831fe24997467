#pragma once

#include <millrace/engine/runtime/stage.hpp>

// Elements in a checkpoint. A batch is its size as a varint, then for each element a byte whose bits 0, 1 and 2 say
// whether its timestamp, window and pane differ from the element's before it, those that do, and the value through its
// coder. A window is its two ends; a pane is a byte each for its timing, is_first and is_last, then its two indexes.
// Times and indexes are varints.

namespace millrace {

void encode_elements(const ElementType& type, const Batch& batch, Encoder& out);
/// Reads one batch, which may be empty and lasts for the call.
void decode_elements(const ElementType& type, Decoder& in, FunctionRef<void(const Batch&)> take);

/// Of a stage that saves its input elements and may ignore their windows.
StateSignature signature_of_saved_input(const StageContext& context);

/// Elements that are only ever added to, so that a checkpoint writes little more than the new ones.
class ElementLog {
 public:
  void append(const ElementType& type, const Batch& batch) { encode_elements(type, batch, unsaved_); }

  /// Appends its segments, and their number as a varint.
  void save(SavedState& state);
  /// Takes its segments off the front of `segments`, and gives the batches in their order.
  void restore(const ElementType& type, Decoder& in, std::span<const SegmentPtr>& segments,
               FunctionRef<void(const Batch&)> take);

 private:
  std::vector<SegmentPtr> segments_;
  Encoder unsaved_;
};

}  // namespace millrace
