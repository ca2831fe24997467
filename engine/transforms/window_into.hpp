#pragma once

#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

/// Puts each element into the windows that its timestamp falls in. Groupings downstream then work per window.
class WindowInto {
 public:
  explicit WindowInto(WindowFn window_fn) : window_fn_(std::move(window_fn)) {}

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(define(input));
  }

 private:
  AnyCollection define(const AnyCollection& input) const;

  WindowFn window_fn_;
};

}  // namespace millrace
