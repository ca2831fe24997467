#pragma once

#include <millrace/engine/transforms/par_do.hpp>
#include <millrace/engine/transforms/state_cells.hpp>
#include <millrace/engine/transforms/stateful_runner.hpp>

// State and timers for a ParDo of KVs. The DoFn declares a described struct of cells (state_cells.hpp, timers.hpp), and
// the engine keeps one for each key and window:
//
//   void process(const KV<K, V>& element, State& state, ...);
//   void on_timer(const K& key, const FiredTimer& fired, State& state, ...);
//   void on_window_expiration(const K& key, State& state, ...);
//
// After their first parameter all three take what they need, in any order, as any DoFn does.

namespace millrace::detail {

template <StateStruct State>
struct Parameter<State> {
  static constexpr ParameterKind kind = ParameterKind::state;
  static constexpr bool needs_windows = true;
  static State& get(const DoFnFrame& frame, size_t /*row*/, size_t /*ordinal*/) {
    return *static_cast<State*>(frame.state);
  }
};
template <>
struct Parameter<FiredTimer> {
  static constexpr ParameterKind kind = ParameterKind::timer;
  static constexpr bool needs_windows = false;
  static const FiredTimer& get(const DoFnFrame& frame, size_t /*row*/, size_t /*ordinal*/) { return *frame.timer; }
};

/// All that a stateful ParDo needs, declared before it runs.
struct StatefulDefinition {
  ParDoDefinition par_do;
  KeyReader read_keys = nullptr;
  CoderSpec key_coder;
  bool key_is_deterministic = true;
  std::vector<CellSpec> cells;
  std::function<std::unique_ptr<StateArray>()> make_states;
  bool minds_expiration = false;
};
std::vector<AnyCollection> define_stateful_par_do(const AnyCollection& input, StatefulDefinition definition);

template <class In, class Fn>
class StatefulDoFn final : public DoFnLifecycle<Fn, StatefulInstance> {
  static_assert(is_kv<In>, "state belongs to a key, so a stateful DoFn takes KVs");
  using K = typename In::key_type;
  using Extras = SuppliedToProcess<Fn>;
  using States = decltype(parameters_of_kind<ParameterKind::state>(Extras()));
  static_assert(std::tuple_size_v<States> == 1, "a DoFn has one State");
  using State = typename std::tuple_element_t<0, States>::type;

  static constexpr bool kHasTimers = CellsOf<State>::kHasTimers;
  static constexpr bool kHasOnTimer = requires { &Fn::on_timer; };
  static constexpr bool kMindsExpiration = requires { &Fn::on_window_expiration; };
  static_assert(kHasOnTimer || !kHasTimers, "a DoFn whose State has timers needs on_timer()");

 public:
  using DoFnLifecycle<Fn, StatefulInstance>::DoFnLifecycle;

  static std::vector<AnyCollection> define(const AnyCollection& input, const std::shared_ptr<const Fn>& fn) {
    return define_stateful_par_do(
        input, {.par_do = par_do_definition<StatefulDoFn>(fn),
                .read_keys = &read_kv_keys<In>,
                .key_coder = Coder<K>::spec(),
                .key_is_deterministic = Coder<K>::deterministic,
                .cells = cell_specs<State>(),
                .make_states = [] { return std::unique_ptr<StateArray>(new TypedStateArray<State>); },
                .minds_expiration = kMindsExpiration});
  }

  void process(const DoFnFrame& shared_frame, size_t& row) override {
    DoFnFrame frame = shared_frame;
    const KeyedRows keyed = *frame.keyed;
    const In* values = keyed.elements->values<In>();
    auto* states = static_cast<State*>(keyed.states);
    for (size_t i = row; i < frame.end; ++i) {
      __builtin_prefetch(states + keyed.ids[i]);
      __builtin_prefetch(values + keyed.rows[i]);
    }
    for (Cursor at(row); at.row < frame.end; ++at.row) {
      State& state = states[keyed.ids[at.row]];
      frame.state = &state;
      state_call.changed = false;
      if constexpr (kHasTimers) {
        state_call.timers_changed = false;
        state_call.timestamp = frame.batch->timestamps[at.row];
      }
      Extras::call([&](auto&&... extras) { this->invoke(values[keyed.rows[at.row]], extras...); }, frame, at.row);
      if ((kHasTimers && state_call.timers_changed) || is_empty(state)) keyed.touched->push_back(keyed.ids[at.row]);
      for (size_t i = 0; i != std::tuple_size_v<typename Extras::Outputs>; ++i) frame.outlets[i].end_row();
    }
  }

  void on_timer([[maybe_unused]] const DoFnFrame& frame, [[maybe_unused]] const Key& key) override {
    if constexpr (kHasOnTimer) call_back(&Fn::on_timer, frame, key);
  }
  void on_window_expiration([[maybe_unused]] const DoFnFrame& frame, [[maybe_unused]] const Key& key) override {
    if constexpr (kMindsExpiration) {
      static_assert(SuppliedTo<decltype(&Fn::on_window_expiration)>::count(ParameterKind::timer) == 0,
                    "only on_timer() takes a FiredTimer");
      call_back(&Fn::on_window_expiration, frame, key);
    }
  }

 private:
  template <class Callback>
  using SuppliedTo = decltype(supplied_after_first(Parameters<Callback>()));

  template <class Callback>
  void call_back(Callback callback, const DoFnFrame& frame, const Key& key) {
    using Wanted = SuppliedTo<Callback>;
    static_assert(std::tuple_size_v<typename Wanted::Outputs> == 0 ||
                      std::is_same_v<typename Wanted::Outputs, typename Extras::Outputs>,
                  "on_timer() and on_window_expiration() take the outputs of process(), or none");
    static_assert(Wanted::count(ParameterKind::side_input) == 0 &&
                      (Wanted::count(ParameterKind::state) == 0 ||
                       std::is_same_v<decltype(parameters_of_kind<ParameterKind::state>(Wanted())), States>),
                  "on_timer() and on_window_expiration() take the State of process(), and no views");
    KeyCodec<K>::unpack(key, key_);
    Wanted::call([&](auto&&... extras) { (this->fn().*callback)(std::as_const(key_), extras...); }, frame, 0);
  }

  K key_{};
};

}  // namespace millrace::detail
