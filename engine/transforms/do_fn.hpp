#pragma once

#include <millrace/engine/transforms/do_fn_runner.hpp>
#include <millrace/engine/transforms/output.hpp>

#include <array>
#include <tuple>
#include <utility>

// Reads a DoFn's needs off the parameters of its functions, and calls them.

namespace millrace::detail {

enum class ParameterKind : uint8_t { output, side_input, state, timer, other };

/// How a parameter of type P is supplied. `ordinal` counts the parameters of the same kind before it.
template <class P>
struct Parameter;

template <>
struct Parameter<Timestamp> {
  static constexpr ParameterKind kind = ParameterKind::other;
  static constexpr bool needs_windows = false;
  static Timestamp get(const DoFnFrame& frame, size_t row, size_t /*ordinal*/) { return frame.batch->timestamps[row]; }
};
template <>
struct Parameter<Window> {
  static constexpr ParameterKind kind = ParameterKind::other;
  static constexpr bool needs_windows = true;
  static Window get(const DoFnFrame& frame, size_t row, size_t /*ordinal*/) { return frame.batch->windows[row]; }
};
template <>
struct Parameter<PaneInfo> {
  static constexpr ParameterKind kind = ParameterKind::other;
  static constexpr bool needs_windows = false;
  static PaneInfo get(const DoFnFrame& frame, size_t row, size_t /*ordinal*/) { return frame.batch->panes[row]; }
};
template <class T>
struct Parameter<Output<T>> {
  static constexpr ParameterKind kind = ParameterKind::output;
  static constexpr bool needs_windows = false;
  static Output<T> get(const DoFnFrame& frame, size_t /*row*/, size_t ordinal) {
    return Output<T>(frame.outlets[ordinal]);
  }
};
template <class T>
struct Parameter<TimedOutput<T>> {
  static constexpr ParameterKind kind = ParameterKind::output;
  static constexpr bool needs_windows = true;
  static TimedOutput<T> get(const DoFnFrame& frame, size_t row, size_t ordinal) {
    return {frame.outlets[ordinal], frame.batch->timestamps[row] - frame.allowed_skew};
  }
};
template <class T>
struct Parameter<BundleOutput<T>> {
  static constexpr ParameterKind kind = ParameterKind::output;
  static constexpr bool needs_windows = true;
  static BundleOutput<T> get(const DoFnFrame& frame, size_t /*row*/, size_t ordinal) {
    return BundleOutput<T>(frame.outlets[ordinal]);
  }
};

/// A tuple of a std::type_identity for each of the parameters that are of one kind.
template <ParameterKind kKind, template <class...> class List, class... P>
auto parameters_of_kind(List<P...>) -> decltype(std::tuple_cat(
    std::conditional_t<Parameter<P>::kind == kKind, std::tuple<std::type_identity<P>>, std::tuple<>>()...));

template <class P>
concept Suppliable = requires { Parameter<std::remove_cvref_t<P>>::kind; };

/// Some parameters that the engine supplies.
template <class... P>
struct Supplied {
  template <class Q>
  static auto output_of() {
    if constexpr (Parameter<Q>::kind == ParameterKind::output) {
      return std::tuple<std::type_identity<typename Q::value_type>>();
    } else {
      return std::tuple<>();
    }
  }
  /// A tuple with a std::type_identity for each output.
  using Outputs = decltype(std::tuple_cat(output_of<P>()...));
  static constexpr bool needs_windows = (Parameter<P>::needs_windows || ...);
  static constexpr size_t count([[maybe_unused]] ParameterKind kind) {
    return (size_t{0} + ... + (Parameter<P>::kind == kind ? 1 : 0));
  }

  static constexpr std::array<size_t, sizeof...(P)> ordinals = [] {
    const std::array<ParameterKind, sizeof...(P)> kinds{Parameter<P>::kind...};
    std::array<size_t, sizeof...(P)> counts{};
    for (size_t i = 0; i != kinds.size(); ++i) {
      for (size_t before = 0; before < i; ++before) counts[i] += kinds[before] == kinds[i] ? 1 : 0;
    }
    return counts;
  }();

  /// Calls `fn` with them, as lvalues.
  template <class Fn>
  [[gnu::always_inline]] static void call(const Fn& fn, const DoFnFrame& frame, size_t row) {
    call(fn, frame, row, std::index_sequence_for<P...>());
  }
  template <class Fn, size_t... I>
  [[gnu::always_inline]] static void call(const Fn& fn, [[maybe_unused]] const DoFnFrame& frame,
                                          [[maybe_unused]] size_t row, std::index_sequence<I...> /*indexes*/) {
    fn(Parameter<P>::get(frame, row, std::get<I>(ordinals))...);
  }
};

template <Suppliable... P>
Supplied<std::remove_cvref_t<P>...> supplied(ParameterList<P...>);
template <class First, Suppliable... P>
Supplied<std::remove_cvref_t<P>...> supplied_after_first(ParameterList<First, P...>);
template <class First, class... P>
First first_parameter(ParameterList<First, P...>);

/// A DoFn's process(), or the function itself if it is a lambda.
template <class Fn>
auto process_of() {
  if constexpr (requires { &Fn::process; }) {
    return &Fn::process;
  } else if constexpr (HasParameters<Fn>) {
    return static_cast<Fn*>(nullptr);
  }
}
template <class Fn>
using ProcessOf = std::remove_pointer_t<decltype(process_of<Fn>())>;
template <class Fn>
using Process = std::decay_t<ProcessOf<Fn>>;

template <class Fn>
using SuppliedToProcess = decltype(supplied_after_first(Parameters<Process<Fn>>()));

/// Its process() takes a T first, then only parameters that the engine can supply.
template <class Fn, class T>
concept DoFnOf =
    std::copy_constructible<Fn> && HasParameters<Process<Fn>> && requires { typename SuppliedToProcess<Fn>; } &&
    std::is_convertible_v<typename ArgumentFor<Process<Fn>, T>::type,
                          decltype(first_parameter(Parameters<Process<Fn>>()))>;

/// All of a DoFn but its loop over the rows. `Base` is DoFnInstance or extends it.
template <class Fn, class Base = DoFnInstance>
class DoFnLifecycle : public Base {
  using Extras = SuppliedToProcess<Fn>;

 public:
  static constexpr bool kFinishes = requires { &Fn::finish_bundle; };

  explicit DoFnLifecycle(const Fn& fn) : fn_(fn) {}

  bool minds_bundles() const override {
    return kFinishes || requires { &Fn::start_bundle; };
  }
  Duration allowed_skew() const override {
    if constexpr (requires { &Fn::allowed_skew; }) return fn_.allowed_skew();
    return {};
  }
  void setup() override {
    if constexpr (requires { &Fn::setup; }) fn_.setup();
  }
  void start_bundle() override {
    if constexpr (requires { &Fn::start_bundle; }) fn_.start_bundle();
  }
  void teardown() override {
    if constexpr (requires { &Fn::teardown; }) fn_.teardown();
  }

  void finish_bundle([[maybe_unused]] const DoFnFrame& frame) override {
    if constexpr (kFinishes) {
      using Finish = decltype(supplied(Parameters<decltype(&Fn::finish_bundle)>()));
      static_assert(std::tuple_size_v<typename Finish::Outputs> == 0 ||
                        std::is_same_v<typename Finish::Outputs, typename Extras::Outputs>,
                    "finish_bundle() takes nothing, or a BundleOutput for each output of process()");
      static_assert(only_bundle_outputs(Finish()),
                    "finish_bundle() has no element in hand, so it takes only BundleOutputs");
      Finish::call([&](auto&&... outputs) { fn_.finish_bundle(outputs...); }, frame, 0);
    }
  }

 protected:
  Fn& fn() { return fn_; }

  template <class... Args>
  [[gnu::always_inline]] void invoke(Args&&... args) {
    if constexpr (requires { &Fn::process; }) {
      fn_.process(std::forward<Args>(args)...);
    } else {
      std::as_const(fn_)(std::forward<Args>(args)...);
    }
  }

 private:
  template <class... P>
  static constexpr bool only_bundle_outputs(Supplied<P...> /*list*/) {
    return (std::is_same_v<P, BundleOutput<typename P::value_type>> && ...);
  }

  Fn fn_;
};

template <class In, class Fn>
class TypedDoFn final : public DoFnLifecycle<Fn> {
  using Extras = SuppliedToProcess<Fn>;

 public:
  using DoFnLifecycle<Fn>::DoFnLifecycle;

  void process(const DoFnFrame& shared_frame, size_t& row) override {
    constexpr size_t kOutputs = std::tuple_size_v<typename Extras::Outputs>;
    const DoFnFrame frame = shared_frame;
    const Slot<In>* values = frame.batch->values<In>();
    const size_t end = frame.end;
    for (Cursor at(row); at.row < end; ++at.row) {
      if constexpr (std::is_same_v<In, std::string>) {
        for (size_t i = 0; i != kOutputs; ++i) frame.outlets[i].borrow_from(values[at.row]);
      }
      Extras::call([&](auto&&... extras) { this->invoke(argument_(values[at.row]), extras...); }, frame, at.row);
      for (size_t i = 0; i != kOutputs; ++i) frame.outlets[i].end_row();
    }
  }

 private:
  [[no_unique_address]] ArgumentFor<Process<Fn>, In> argument_;
};

}  // namespace millrace::detail
