#pragma once

#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/par_do.hpp>
#include <millrace/engine/transforms/views.hpp>

namespace millrace {

namespace detail {

using ViewMaker = std::function<std::unique_ptr<ViewContents>()>;

/// A side input, types erased.
struct ViewDefinition {
  /// The viewed collection itself if that is finite, and otherwise its panes: see ViewPane.
  AnyCollection source;
  ElementTypePtr element_type;
  ViewMaker make_contents;
  /// Whether a pane adds to the contents, or replaces them.
  bool accumulates = false;
};

ViewDefinition define_view(const AnyCollection& input, ViewMaker make_contents, bool key_is_deterministic);
std::vector<AnyCollection> define_par_do(const AnyCollection& input, ParDoDefinition definition,
                                         std::vector<ViewDefinition> views);

template <std::derived_from<ViewContents> Contents>
struct Parameter<Contents> {
  static constexpr ParameterKind kind = ParameterKind::side_input;
  static constexpr bool needs_windows = false;
  static const Contents& get(const DoFnFrame& frame, size_t /*row*/, size_t ordinal) {
    return static_cast<const Contents&>(*frame.views[ordinal]);
  }
};

}  // namespace detail

/// A PCollection made ready for with_side_inputs(). The function that reads it takes a `const Contents&`.
template <class Contents>
class SideInput : public AnyCollection {
 public:
  template <class... Args>
  SideInput(const AnyCollection& input, bool key_is_deterministic, const Args&... args)
      : SideInput(detail::define_view(
            input, [args...] { return std::unique_ptr<detail::ViewContents>(new Contents(args...)); },
            key_is_deterministic)) {}

  const detail::ViewDefinition& definition() const { return definition_; }

 private:
  explicit SideInput(detail::ViewDefinition definition)
      : AnyCollection(definition.source), definition_(std::move(definition)) {}

  detail::ViewDefinition definition_;
};

/// The transforms that make side inputs.
struct View {
  /// `Default` is empty, or the type of the default.
  template <class... Default>
  struct AsSingleton {
    std::tuple<Default...> fallback;

    template <class T>
      requires(std::is_constructible_v<T, Default> && ...)
    SideInput<SingletonView<T>> expand(const PCollection<T>& input) const {
      return {input, true, std::apply([](const auto&... value) { return std::optional<T>(value...); }, fallback)};
    }
  };
  struct AsIterable {
    template <class T>
    SideInput<IterableView<T>> expand(const PCollection<T>& input) const {
      return {input, true};
    }
  };
  struct AsMap {
    template <class K, class V>
    SideInput<MapView<K, V>> expand(const PCollection<KV<K, V>>& input) const {
      return {input, Coder<K>::deterministic};
    }
  };
  struct AsMultimap {
    template <class K, class V>
    SideInput<MultimapView<K, V>> expand(const PCollection<KV<K, V>>& input) const {
      return {input, Coder<K>::deterministic};
    }
  };

  static AsSingleton<> as_singleton() { return {}; }
  /// `fallback` is the value of a window that has none.
  template <class T>
  static AsSingleton<detail::Owned<T>> as_singleton(T fallback) {
    return {{std::move(fallback)}};
  }
  static AsIterable as_iterable() { return {}; }
  static AsMap as_map() { return {}; }
  static AsMultimap as_multimap() { return {}; }
};

namespace detail {

/// The DoFn that does what a transform with side inputs does to a T.
template <class Transform, class T, class... Views>
struct AsDoFn {};

template <class Fn, class T, class... Views>
concept FunctionWithViews = std::is_invocable_v<const Fn&, typename ArgumentFor<Fn, T>::type, const Views&...>;
template <class Fn, class T, class... Views>
using ResultWithViews = std::invoke_result_t<const Fn&, typename ArgumentFor<Fn, T>::type, const Views&...>;

template <class Fn, class T, class... Views>
concept DoFnWithViews =
    DoFnOf<Fn, T> && std::is_same_v<decltype(parameters_of_kind<ParameterKind::side_input>(SuppliedToProcess<Fn>())),
                                    std::tuple<std::type_identity<Views>...>>;

template <class Fn, class T, class... Views>
  requires DoFnWithViews<Fn, T, Views...>
struct AsDoFn<ParDo<Fn>, T, Views...> {
  static const Fn& of(const Fn& fn) { return fn; }
};

template <class Fn, class T, class... Views>
  requires FunctionWithViews<Fn, T, Views...>
struct AsDoFn<Map<Fn>, T, Views...> {
  static auto of(const Fn& fn) {
    return [fn](typename ArgumentFor<Fn, T>::type element, const Views&... views,
                Output<Owned<ResultWithViews<Fn, T, Views...>>>& out) { out(fn(element, views...)); };
  }
};

template <class Fn, class T, class... Views>
  requires FunctionWithViews<Fn, T, Views...>
struct AsDoFn<Filter<Fn>, T, Views...> {
  static auto of(const Fn& fn) {
    return [fn](typename ArgumentFor<Fn, T>::type element, const Views&... views, Output<T>& out) {
      if (fn(element, views...)) out(element);
    };
  }
};

template <class Fn, class T, class... Views>
  requires FunctionWithViews<Fn, T, Views...> || DoFnWithViews<Fn, T, Views...>
struct AsDoFn<FlatMap<Fn>, T, Views...> {
  static auto of(const Fn& fn) {
    if constexpr (FunctionWithViews<Fn, T, Views...>) {
      using Out = Owned<std::iter_value_t<decltype(std::begin(std::declval<ResultWithViews<Fn, T, Views...>&>()))>>;
      return [fn](typename ArgumentFor<Fn, T>::type element, const Views&... views, Output<Out>& out) {
        for (auto&& value : fn(element, views...)) out(value);
      };
    } else {
      return fn;
    }
  }
};

}  // namespace detail

/// A ParDo, Map, Filter or FlatMap whose function also reads side inputs. An element waits until all are ready for its
/// window.
template <template <class> class Transform, class Fn, class... Views>
class WithSideInputs<Transform<Fn>, Views...> {
 public:
  WithSideInputs(std::shared_ptr<const Fn> fn, const SideInput<Views>&... views)
      : fn_(std::move(fn)), views_{views.definition()...} {}
  static std::string name() { return Transform<Fn>::name(); }

  /// The function's view parameters must be those of the side inputs, in their order.
  template <class T>
    requires requires { &detail::AsDoFn<Transform<Fn>, T, Views...>::of; }
  auto expand(const PCollection<T>& input) const {
    auto adapted = detail::AsDoFn<Transform<Fn>, T, Views...>::of(*fn_);
    using DoFn = decltype(adapted);
    static_assert(detail::SuppliedToProcess<DoFn>::count(detail::ParameterKind::state) == 0,
                  "a stateful DoFn cannot have side inputs; read them in a ParDo before it");
    const std::shared_ptr<const DoFn> shared(new DoFn(std::move(adapted)));
    return detail::outputs_of<DoFn>(
        detail::define_par_do(input, detail::par_do_definition<detail::TypedDoFn<T, DoFn>>(shared), views_));
  }

 private:
  std::shared_ptr<const Fn> fn_;
  std::vector<detail::ViewDefinition> views_;
};

}  // namespace millrace
