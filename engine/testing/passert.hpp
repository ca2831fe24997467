#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/runtime/element_buffer.hpp>

#include <functional>
#include <optional>
#include <source_location>
#include <variant>
#include <vector>

namespace millrace {

namespace detail {

/// The elements that an assertion is about, and where it was written.
struct AssertionScope {
  enum class Panes : uint8_t { all, early, on_time, late, final };

  AnyCollection input;
  std::source_location place;
  std::optional<Window> window;
  Panes panes = Panes::all;
};

/// Compares two slots.
using SlotEquality = bool (*)(const void*, const void*);

/// `equal` gets the elements whose encodings differ. It may be null.
void assert_elements(const AssertionScope& scope, std::shared_ptr<const ElementBuffer> expected, SlotEquality equal);
void assert_predicate(const AssertionScope& scope, std::function<bool(const Batch&)> predicate);

/// Containers declare == whether or not their elements have it.
template <class T>
constexpr bool has_equality() {
  if constexpr (!std::equality_comparable<T>) {
    return false;
  } else if constexpr (is_kv<T>) {
    return has_equality<typename T::key_type>() && has_equality<typename T::value_type>();
  } else if constexpr (requires { typename T::value_type; }) {
    if constexpr (std::is_same_v<T, typename T::value_type>) {
      return true;
    } else {
      return has_equality<typename T::value_type>();
    }
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return []<size_t... I>(std::index_sequence<I...>) {
      return (has_equality<std::remove_cv_t<std::tuple_element_t<I, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    return !requires { std::variant_size<T>::value; };
  }
}

}  // namespace detail

/// What PAssert::that() returns. The in_ functions narrow it. Each of the others adds a check to the pipeline, which is
/// made when the collection is complete.
template <Element T>
class [[nodiscard]] Assertion {
  using Panes = detail::AssertionScope::Panes;

 public:
  explicit Assertion(const detail::AssertionScope& scope) : scope_(scope) {}

  Assertion in_window(const Window& window) const { return in(window, Panes::all); }
  Assertion in_early_panes(const Window& window) const { return in(window, Panes::early); }
  Assertion in_on_time_pane(const Window& window) const { return in(window, Panes::on_time); }
  Assertion in_late_panes(const Window& window) const { return in(window, Panes::late); }
  Assertion in_final_pane(const Window& window) const { return in(window, Panes::final); }

  /// Exactly these elements, each as often as it is listed. Two are equal if their encodings are, or == says so.
  void contains_in_any_order(const std::vector<T>& expected) const {
    auto held = std::make_shared<ElementBuffer>(*scope_.input.node().type);
    for (const T& value : expected) {
      const Slot<T>& slot = value;
      held->append({.slots = &slot, .size = 1});
    }
    detail::SlotEquality equal = nullptr;
    if constexpr (!Coder<T>::deterministic && detail::has_equality<T>()) {
      equal = [](const void* a, const void* b) { return *static_cast<const T*>(a) == *static_cast<const T*>(b); };
    }
    detail::assert_elements(scope_, std::move(held), equal);
  }
  void is_empty() const { contains_in_any_order({}); }
  void is_singleton(const T& expected) const { contains_in_any_order(std::vector<T>(1, expected)); }

  /// `check` gets all the elements, on a thread of the job. It fails by throwing, or by returning false.
  template <std::invocable<const std::vector<T>&> Check>
  void satisfies(Check check) const {
    detail::assert_predicate(scope_, [check = std::move(check)](const Batch& all) {
      const std::vector<T> values(all.values<T>(), all.values<T>() + all.size);
      if constexpr (std::is_void_v<decltype(check(values))>) {
        check(values);
        return true;
      } else {
        return static_cast<bool>(check(values));
      }
    });
  }

 private:
  Assertion in(const Window& window, Panes panes) const {
    return Assertion({scope_.input, scope_.place, window, panes});
  }

  detail::AssertionScope scope_;
};

/// Assertions on the PCollections of a TestPipeline.
struct PAssert {
  template <class T>
  static Assertion<T> that(const PCollection<T>& input, std::source_location place = std::source_location::current()) {
    return Assertion<T>({input, place});
  }
};

}  // namespace millrace
