#pragma once

#include <millrace/engine/runtime/node_context.hpp>
#include <millrace/engine/state/accumulators.hpp>

namespace millrace {

/// Keyed input on its way from a lane to the key groups: elements that one task produced, or accumulators into which a
/// lane has combined them. Each group takes its own rows of it.
struct Parcel {
  KeySpan keys;
  /// With `partials`, only the window is set.
  Batch elements;
  const Accumulators* partials = nullptr;

  /// Adds or merges row rows[i] into accumulator ids[i].
  void fold_into(Accumulators& accumulators, Selection rows, const uint32_t* ids) const {
    if (partials != nullptr) {
      accumulators.merge(*partials, rows, ids);
    } else {
      accumulators.add(elements, rows, ids);
    }
  }
};

}  // namespace millrace
