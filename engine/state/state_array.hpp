#pragma once

#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/schema/reflect.hpp>
#include <millrace/engine/state/timers.hpp>

#include <span>
#include <vector>

namespace millrace::detail {

/// One member of a State struct.
struct CellSpec {
  std::string_view name;
  std::string_view kind;
  CoderSpec coder;
  /// Of a timer.
  std::optional<TimeDomain> domain;
};

/// What the engine needs to know of one key's State. max() stands for none.
struct StateSummary {
  bool is_empty = true;
  Timestamp event_time = Timestamp::max();
  Timestamp processing_time = Timestamp::max();
  Timestamp hold = Timestamp::max();
};

struct TakenTimer {
  FiredTimer fired;
  Timestamp hold;
};

/// A DoFn's State structs, by key id, types erased: the payload beside a KeyIndex.
class StateArray {
 public:
  StateArray() = default;
  StateArray(const StateArray&) = delete;
  StateArray& operator=(const StateArray&) = delete;
  virtual ~StateArray() = default;

  /// Adds empty ones until there are `count`.
  virtual void grow(size_t count) = 0;
  /// Valid until the next grow().
  virtual void* at(uint32_t id) = 0;
  virtual void reset(uint32_t id) = 0;
  virtual StateSummary summary(uint32_t id) const = 0;
  /// Clears the key's first timer of a domain. There must be one.
  virtual TakenTimer take_timer(uint32_t id, TimeDomain domain) = 0;

  /// The cells that are not empty, each after its name.
  virtual void encode(uint32_t id, Encoder& out) const = 0;
  /// Reads all that is left of `in`.
  virtual void decode(uint32_t id, Decoder& in) = 0;
};

template <class T>
inline constexpr bool is_timer = std::is_base_of_v<TimerCell, T>;

template <class Cells>
struct CellList;
template <class... Cell>
struct CellList<std::tuple<Cell...>> {
  static constexpr bool kHasCells = (std::is_base_of_v<StateCell, Cell> || ...);
  static constexpr bool kOnlyCells = (std::is_base_of_v<StateCell, Cell> && ...);
  static constexpr bool kHasTimers = (is_timer<Cell> || ...);

  struct Any {
    template <class T>
    operator T() const;  // NOLINT(google-explicit-constructor)
  };
  template <class>
  using AnyFor = Any;
  /// Whether State has a member besides these.
  template <class State>
  static constexpr bool kOmitsMember = requires { State{AnyFor<Cell>()..., Any()}; };
};
template <class State>
using CellsOf = CellList<typename Parts<State>::Types>;

/// A described struct of cells.
template <class State>
concept StateStruct = Described<State> && CellsOf<State>::kHasCells;

template <StateStruct State>
[[gnu::always_inline]] inline bool is_empty(const State& state) {
  bool empty = true;
  Parts<State>::visit(state, [&](const char* /*name*/, const auto& cell) { empty = empty && cell.empty(); });
  return empty;
}

template <StateStruct State>
std::vector<CellSpec> cell_specs() {
  std::vector<CellSpec> specs;
  const State state{};
  Parts<State>::visit(state, [&]<class Cell>(const char* name, const Cell& /*cell*/) {
    specs.push_back({name, Cell::kKind, CellAccess::spec<Cell>(), std::nullopt});
    if constexpr (is_timer<Cell>) specs.back().domain = Cell::kDomain;
  });
  return specs;
}

template <StateStruct State>
class TypedStateArray final : public StateArray {
  static_assert(CellsOf<State>::kOnlyCells, "a State has only cells, such as ValueState<T> and EventTimer");
  static_assert(!CellsOf<State>::template kOmitsMember<State>,
                "the BOOST_DESCRIBE line of a State must name every cell");

 public:
  void grow(size_t count) override {
    if (count > states_.size()) states_.resize(count);
  }
  void* at(uint32_t id) override { return &states_[id]; }
  void reset(uint32_t id) override { [[maybe_unused]] const State old = std::exchange(states_[id], State()); }

  StateSummary summary(uint32_t id) const override {
    StateSummary summary{.is_empty = is_empty(states_[id])};
    for_each_timer(states_[id], [&](TimeDomain domain, const auto& cell) {
      Timestamp& time = domain == TimeDomain::event_time ? summary.event_time : summary.processing_time;
      time = std::min(time, CellAccess::first(cell).time);
      summary.hold = std::min(summary.hold, CellAccess::hold(cell));
    });
    return summary;
  }

  TakenTimer take_timer(uint32_t id, TimeDomain wanted) override {
    TimerSetting first;
    TakenTimer taken;
    for_each_timer(states_[id], [&](TimeDomain domain, const auto& cell) {
      if (domain != wanted || CellAccess::first(cell) >= first) return;
      first = CellAccess::first(cell);
      taken.fired.cell = &cell;
    });
    for_each_timer(states_[id], [&](TimeDomain /*domain*/, auto& cell) {
      if (taken.fired.is(cell)) taken.fired.tag = CellAccess::take_first(cell).tag;
    });
    taken.fired.time = first.time;
    taken.hold = first.hold;
    return taken;
  }

  void encode(uint32_t id, Encoder& out) const override {
    Parts<State>::visit(states_[id], [&](std::string_view name, const auto& cell) {
      if (cell.empty()) return;
      out.sized(name);
      CellAccess::encode(cell, out);
    });
  }
  void decode(uint32_t id, Decoder& in) override {
    while (in.remaining() > 0) {
      const std::string_view wanted = in.sized();
      bool is_known = false;
      Parts<State>::visit(states_[id], [&](std::string_view name, auto& cell) {
        if (name != wanted) return;
        CellAccess::decode(cell, in);
        is_known = true;
      });
      if (!is_known) Decoder::fail("the saved state has a cell that the DoFn's State lacks");
    }
  }

 private:
  static void for_each_timer(auto& state, const auto& visit) {
    Parts<State>::visit(state, [&]<class Cell>(const char* /*name*/, [[maybe_unused]] Cell& cell) {
      if constexpr (is_timer<Cell>) visit(Cell::kDomain, cell);
    });
  }

  LargeVector<State> states_;
};

}  // namespace millrace::detail
