#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/do_fn.hpp>

namespace millrace {

namespace detail {

struct ParDoDefinition {
  DoFnMaker maker;
  std::vector<ElementTypePtr> output_types;
  bool needs_windows = false;
};
/// Adds a collection like `input` for each output.
std::vector<AnyCollection> add_outputs(const AnyCollection& input, const ParDoDefinition& definition);
std::vector<AnyCollection> define_par_do(const AnyCollection& input, ParDoDefinition definition);

/// In state.hpp.
template <class In, class Fn>
class StatefulDoFn;

/// Nothing, the one PCollection, or a tuple of them.
template <class... T, size_t... I>
auto typed_outputs([[maybe_unused]] const std::vector<AnyCollection>& outputs,
                   std::tuple<std::type_identity<T>...> /*types*/, std::index_sequence<I...> /*indexes*/) {
  if constexpr (sizeof...(T) == 0) {
    return PDone{};
  } else if constexpr (sizeof...(T) == 1) {
    return PCollection<T...>(outputs[0]);
  } else {
    return std::tuple(PCollection<T>(outputs[I])...);
  }
}

template <class... T>
std::vector<ElementTypePtr> element_types(std::tuple<std::type_identity<T>...> /*types*/) {
  return {element_type<T>()...};
}

template <class Instance, class Fn>
ParDoDefinition par_do_definition(const std::shared_ptr<const Fn>& fn) {
  using Supplied = SuppliedToProcess<Fn>;
  return {.maker = [fn] { return std::unique_ptr<DoFnInstance>(new Instance(*fn)); },
          .output_types = element_types(typename Supplied::Outputs()),
          .needs_windows = Supplied::needs_windows || Instance::kFinishes};
}

template <class Fn>
auto outputs_of(const std::vector<AnyCollection>& outputs) {
  using Outputs = typename SuppliedToProcess<Fn>::Outputs;
  return typed_outputs(outputs, Outputs(), std::make_index_sequence<std::tuple_size_v<Outputs>>());
}

}  // namespace detail

/// Runs a DoFn: a lambda, or a struct with process(). After the element, process() takes what it needs, in any order:
/// the element's Timestamp, Window or PaneInfo, and an Output<T>& or TimedOutput<T>& for each PCollection that the
/// ParDo returns. A struct may also have setup(), start_bundle(), finish_bundle(), teardown() and allowed_skew().
/// side_input.hpp and state.hpp add further parameters.
///
/// Each lane works with its own copy, which one thread at a time calls.
template <class Fn>
class ParDo {
 public:
  explicit ParDo(Fn fn) : fn_(new Fn(std::move(fn))) {}
  static std::string name() {
    return requires { &Fn::process; } ? short_type_name(typeid(Fn)) : "ParDo";
  }

  template <class T>
    requires detail::DoFnOf<Fn, T>
  auto expand(const PCollection<T>& input) const {
    using Supplied = detail::SuppliedToProcess<Fn>;
    static_assert(Supplied::count(detail::ParameterKind::side_input) == 0,
                  "this DoFn takes views; name them with .with_side_inputs(...)");
    static_assert(Supplied::count(detail::ParameterKind::timer) == 0, "only on_timer() takes a FiredTimer");
    if constexpr (Supplied::count(detail::ParameterKind::state) > 0) {
      return detail::outputs_of<Fn>(detail::StatefulDoFn<T, Fn>::define(input, fn_));
    } else {
      return detail::outputs_of<Fn>(
          detail::define_par_do(input, detail::par_do_definition<detail::TypedDoFn<T, Fn>>(fn_)));
    }
  }

  /// The DoFn's view parameters get these, in order.
  template <class... Views>
  WithSideInputs<ParDo, Views...> with_side_inputs(const SideInput<Views>&... views) const {
    return {fn_, views...};
  }

 private:
  std::shared_ptr<const Fn> fn_;
};

/// Any number of results for each element. `fn` takes the element and an Output<T>&, or returns a range.
template <class Fn>
class FlatMap {
 public:
  explicit FlatMap(Fn fn) : fn_(std::move(fn)) {}
  static const char* name() { return "FlatMap"; }

  template <class T>
    requires(!detail::FunctionOf<Fn, T>) && detail::DoFnOf<Fn, T>
  auto expand(const PCollection<T>& input) const {
    return ParDo(fn_).expand(input);
  }

  template <class T>
    requires detail::FunctionOf<Fn, T> && requires(detail::ResultOf<Fn, T> range) { *std::begin(range); }
  auto expand(const PCollection<T>& input) const {
    using Out = detail::Owned<std::iter_value_t<decltype(std::begin(std::declval<detail::ResultOf<Fn, T>&>()))>>;
    return ParDo([fn = fn_](typename detail::ArgumentFor<Fn, T>::type element, Output<Out>& out) {
             for (auto&& value : fn(element)) out(value);
           })
        .expand(input);
  }

  /// `fn` takes these after the element.
  template <class... Views>
  WithSideInputs<FlatMap, Views...> with_side_inputs(const SideInput<Views>&... views) const {
    return {std::make_shared<const Fn>(fn_), views...};
  }

 private:
  Fn fn_;
};

}  // namespace millrace
