#pragma once

#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace {

/// A source whose records are part of the pipeline, so that a change to them is an edit.
class HeldSource : public Source {
 public:
  /// For its stage's signature: see checkpoint/signature_notes.hpp. Only a job that takes checkpoints asks, on its
  /// driver's thread, at each of them.
  virtual StateSignature notes() const = 0;
};

}  // namespace millrace
