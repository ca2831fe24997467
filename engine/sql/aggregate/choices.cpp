#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/aggregate/typed_aggregator.hpp>
#include <millrace/engine/sql/data/codec.hpp>

// Aggregates that give one of their values.

namespace millrace::sql {

namespace {

Constant read_constant(const Type& type, Decoder& in) {
  StringArena arena;
  return {type, decode(type, in, arena, Text::borrowed)};
}

/// For cells that point to nothing.
template <bool kIsInteger>
struct Extreme {
  Type type;
  /// 1 for MAX, -1 for MIN.
  int sign;

  static Cell create() { return Cell::null(); }
  void add(Cell& best, const Vector* args, size_t row, int64_t /*weight*/) const { merge(best, args[0][row]); }
  void merge(Cell& best, const Cell& other) const {
    if (other.is_null()) return;
    if constexpr (kIsInteger) {
      const int64_t value = other.integer();
      const int64_t held = best.is_null() ? value : best.integer();
      best = Cell::of_integer(sign > 0 ? std::max(held, value) : std::min(held, value));
    } else if (best.is_null() || compare(type, other, best) == sign) {
      best = other;
    }
  }
  static Cell result(const Cell& best, StringArena& /*arena*/) { return best; }
  void encode(const Cell& best, Encoder& out) const { sql::encode(type, best, out); }
  void decode(Cell& best, Decoder& in) const { best = read_constant(type, in).cell(); }
};

struct ExtremeText {
  using State = std::optional<std::string>;
  int sign;

  void offer(State& best, std::string_view text) const {
    if (!best || (sign > 0 ? text > *best : text < *best)) best = text;
  }

  static State create() { return {}; }
  void add(State& best, const Vector* args, size_t row, int64_t /*weight*/) const {
    if (!args[0][row].is_null()) offer(best, args[0][row].text());
  }
  void merge(State& best, const State& other) const {
    if (other) offer(best, *other);
  }
  static Cell result(const State& best, StringArena& arena) {
    return best ? Cell::of_text(arena.store(*best)) : Cell::null();
  }
  static void encode(const State& best, Encoder& out) {
    sql::encode(TypeId::varchar, best ? Cell::of_text(*best) : Cell::null(), out);
  }
  static void decode(State& best, Decoder& in) {
    if (const uint64_t head = in.varint(); head > 0) best = in.raw(head - 1);
  }
};

/// The value that goes with the best rank, and of several such the least. Without ranks, the first or the last.
struct Choice {
  struct State {
    Constant value;
    Constant rank;
  };
  Type type;
  Type rank_type;
  /// The argument that is the rank.
  std::optional<size_t> rank;
  int sign;

  void offer(State& best, const Cell& value, const Cell& place) const {
    if (value.is_null() || (rank && place.is_null())) return;
    if (!best.value.cell().is_null()) {
      const int order = rank ? compare(rank_type, place, best.rank.cell()) : 1;
      if (order == -sign || (order == 0 && compare(type, value, best.value.cell()) >= 0)) return;
    }
    best = {{type, value}, {rank_type, place}};
  }

  static State create() { return {}; }
  void add(State& best, const Vector* args, size_t row, int64_t /*weight*/) const {
    offer(best, args[0][row], rank ? args[*rank][row] : Cell::null());
  }
  void merge(State& best, const State& other) const { offer(best, other.value.cell(), other.rank.cell()); }
  Cell result(const State& best, StringArena& arena) const { return copy(type, best.value.cell(), arena); }
  void encode(const State& best, Encoder& out) const {
    sql::encode(type, best.value.cell(), out);
    sql::encode(rank_type, best.rank.cell(), out);
  }
  void decode(State& best, Decoder& in) const { best = {read_constant(type, in), read_constant(rank_type, in)}; }
};

}  // namespace

AggregatorPtr make_extreme(const AggregateCall& call, Retraction retraction) {
  const Type& type = call.args[0]->type;
  const int sign = call.function->name == "MAX" ? 1 : -1;
  if (retraction == Retraction::possible) return make_bag_end(type, sign > 0);
  switch (type.storage()) {
    case Storage::integer:
      return aggregator_of(Extreme<true>{type, sign});
    case Storage::text:
      return aggregator_of(ExtremeText{sign});
    case Storage::items:
      return aggregator_of(Choice{type, type, 0, sign});
    default:
      return aggregator_of(Extreme<false>{type, sign});
  }
}

AggregatorPtr make_choice(const AggregateCall& call, Retraction retraction) {
  const std::string& name = call.function->name;
  const int sign = name == "MAX_BY" || name == "LAST_VALUE" ? 1 : -1;
  const bool has_rank = call.args.size() == 2;
  if (retraction == Retraction::possible && !has_rank) {
    throw GraphError(name +
                     " needs rows in the order in which they were read, and those of an updating result have "
                     "none; use MIN_BY or MAX_BY");
  }
  if (retraction == Retraction::possible) return make_recomputing(call);
  if (has_rank) return aggregator_of(Choice{call.args[0]->type, call.args[1]->type, 1, sign});
  return aggregator_of(Choice{call.args[0]->type, {}, std::nullopt, sign});
}

}  // namespace millrace::sql
