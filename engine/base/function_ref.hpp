#pragma once

#include <utility>

namespace millrace {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for parameters only.
template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class Fn>
  FunctionRef(const Fn& fn)  // NOLINT(google-explicit-constructor)
      : target_(&fn), call_([](const void* target, Args... args) -> R {
          return (*static_cast<const Fn*>(target))(std::forward<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_;
  R (*call_)(const void*, Args...);
};

}  // namespace millrace
