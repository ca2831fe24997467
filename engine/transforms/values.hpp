#pragma once

#include <millrace/engine/runtime/outlet.hpp>

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

// How values pass between batches and user code.

namespace millrace::detail {

template <class T>
struct OwnedType {
  using type = T;
};
template <>
struct OwnedType<std::string_view> {
  using type = std::string;
};
template <>
struct OwnedType<const char*> {
  using type = std::string;
};
template <class K, class V>
struct OwnedType<KV<K, V>> {
  using type = KV<typename OwnedType<K>::type, typename OwnedType<V>::type>;
};

/// The element type for what user code returns: views of text become strings.
template <class T>
using Owned = typename OwnedType<std::decay_t<T>>::type;

/// Assigns member by member, so that the memory in `slot` is reused.
template <class T, class From>
void assign_owned(T& slot, From&& value) {
  if constexpr (is_kv<T> && requires {
                  value.key;
                  value.value;
                }) {
    assign_owned(slot.key, std::forward<From>(value).key);
    assign_owned(slot.value, std::forward<From>(value).value);  // NOLINT(bugprone-use-after-move)
  } else {
    slot = std::forward<From>(value);
  }
}

/// Fills a slot of `outlet`.
template <class T, class From>
void store(Slot<T>& slot, From&& value, Outlet& outlet) {
  if constexpr (std::is_same_v<T, std::string>) {
    slot = outlet.keep(value);
  } else {
    assign_owned(slot, std::forward<From>(value));
  }
}

template <class... P>
struct ParameterList {};

template <class R, class... P>
ParameterList<P...> parameters_of(R (*)(P...));
template <class R, class C, class... P>
ParameterList<P...> parameters_of(R (C::*)(P...));
template <class R, class C, class... P>
ParameterList<P...> parameters_of(R (C::*)(P...) const);
template <class Fn>
auto parameters_of(const Fn&) -> decltype(parameters_of(&Fn::operator()));

/// A function, member function or lambda that is neither generic nor overloaded.
template <class Fn>
concept HasParameters = requires(Fn fn) { parameters_of(fn); };

template <HasParameters Fn>
using Parameters = decltype(parameters_of(std::declval<Fn>()));

template <class... P>
constexpr bool lists_view(ParameterList<P...> /*list*/) {
  return (std::is_same_v<std::remove_cvref_t<P>, std::string_view> || ...);
}

/// Whether `Fn` says that it takes a std::string_view.
template <class Fn>
inline constexpr bool takes_view = false;
template <HasParameters Fn>
inline constexpr bool takes_view<Fn> = lists_view(Parameters<Fn>());

/// Turns a slot into the argument of user code: a const T&, or the view of a string for a function that takes one.
template <class T, bool kViewWillDo>
struct Argument {
  using type = const Slot<T>&;
  type operator()(const Slot<T>& slot) const { return slot; }
};
template <>
struct Argument<std::string, false> {
  using type = const std::string&;
  type operator()(std::string_view slot) { return copy.assign(slot); }

  std::string copy;
};

template <class Fn, class T>
using ArgumentFor = Argument<T, takes_view<Fn>>;

/// A const-callable function of one T.
template <class Fn, class T>
concept FunctionOf = std::is_invocable_v<const Fn&, typename ArgumentFor<Fn, T>::type>;

template <class Fn, class T>
using ResultOf = std::invoke_result_t<const Fn&, typename ArgumentFor<Fn, T>::type>;

/// A loop counter that lives in a register, and is written back however the loop ends.
class Cursor {
 public:
  explicit Cursor(size_t& home) : row(home), home_(home) {}
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { home_ = row; }

  size_t row;

 private:
  size_t& home_;
};

}  // namespace millrace::detail
