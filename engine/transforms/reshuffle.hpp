#pragma once

#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

/// Spreads elements over all threads, however few they are, and ends the fused chain. Use it between a transform that
/// makes many elements of one and a costly one. Timestamps, windows and panes stay as they are.
class Reshuffle {
 public:
  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(define(input));
  }

 private:
  static AnyCollection define(const AnyCollection& input);
};

}  // namespace millrace
