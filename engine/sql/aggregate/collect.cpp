#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/aggregate/typed_aggregator.hpp>
#include <millrace/engine/sql/data/codec.hpp>

#include <map>

// Aggregates that keep their values.

namespace millrace::sql {

namespace {

/// Where a percentile lies among some values in order: at one, or part of the way to the next.
struct Place {
  Place(double fraction, size_t count) {
    const double place = fraction * static_cast<double>(count - 1);
    index = static_cast<int64_t>(place);
    share = place - std::floor(place);
  }
  Cell between(double at, double next) const {
    return Cell::of_real(next == at ? at : (at * (1 - share)) + (next * share));
  }

  int64_t index;
  double share;
};

/// Keeps the values in the order in which they came, encoded one after another.
struct Collector {
  struct State {
    std::string bytes;
    size_t count = 0;
  };
  enum class Purpose : uint8_t { array, text, percentile, single };
  Purpose purpose;
  Type type;
  /// The separator, or the fraction.
  Constant setting;

  static State create() { return {}; }
  void add(State& state, const Vector* args, size_t row, int64_t /*weight*/) const {
    if (args[0][row].is_null() && (purpose == Purpose::text || purpose == Purpose::percentile)) return;
    if (purpose == Purpose::single && state.count > 1) return;
    thread_local Encoder scratch;
    scratch.clear();
    sql::encode(type, args[0][row], scratch);
    state.bytes += scratch.view();
    ++state.count;
  }
  static void merge(State& state, const State& other) {
    state.bytes += other.bytes;
    state.count += other.count;
  }
  static void encode(const State& state, Encoder& out) {
    out.varint(state.count);
    out.sized(state.bytes);
  }
  static void decode(State& state, Decoder& in) {
    state.count = in.varint();
    state.bytes = in.sized();
  }

  Cell result(const State& state, StringArena& arena) const {
    if (state.count == 0) return Cell::null();
    const std::span<Cell> values = allocate_cells(state.count, arena);
    Decoder in(state.bytes);
    const Text text = purpose == Purpose::text ? Text::borrowed : Text::copied;
    for (Cell& value : values) value = sql::decode(type, in, arena, text);
    switch (purpose) {
      case Purpose::array:
        return Cell::of_items(values);
      case Purpose::text:
        return join(values, arena);
      case Purpose::percentile:
        return interpolate(values);
      default:
        if (values.size() > 1) throw BadRecord(kSecondRowError);
        return values[0];
    }
  }

  Cell join(std::span<const Cell> values, StringArena& arena) const {
    const std::string_view separator = setting.cell().text();
    std::string joined(values[0].text());
    for (const Cell& value : values.subspan(1)) joined.append(separator).append(value.text());
    return Cell::of_text(arena.store(joined));
  }

  Cell interpolate(std::span<Cell> values) const {
    const auto is_less = [](const Cell& a, const Cell& b) { return compare_reals(a.real(), b.real()) < 0; };
    const Place place(setting.cell().real(), values.size());
    const auto at = values.begin() + place.index;
    std::nth_element(values.begin(), at, values.end(), is_less);
    return place.share == 0 ? *at : place.between(at->real(), std::min_element(at + 1, values.end(), is_less)->real());
  }
};

/// The distinct values with their counts, in order.
struct Bag {
  struct Order {
    using is_transparent = void;
    const Type* type;

    static const Cell& cell(const Cell& plain) { return plain; }
    static const Cell& cell(const Constant& owned) { return owned.cell(); }
    bool operator()(const auto& a, const auto& b) const { return compare(*type, cell(a), cell(b)) < 0; }
  };
  using State = std::map<Constant, int64_t, Order>;

  /// Copies of an aggregator share it, since their states point to it.
  std::shared_ptr<const Type> type;

  void count(State& bag, const Cell& value, int64_t weight) const {
    const auto next = bag.lower_bound(value);
    if (next == bag.end() || bag.key_comp()(value, next->first)) {
      bag.emplace_hint(next, Constant(*type, value), weight);
    } else if ((next->second += weight) == 0) {
      bag.erase(next);
    }
  }

  State create() const { return State(Order{type.get()}); }
  void merge(State& bag, const State& other) const {
    for (const auto& [value, weight] : other) count(bag, value.cell(), weight);
  }
  void encode(const State& bag, Encoder& out) const {
    out.varint(bag.size());
    for (const auto& [value, weight] : bag) {
      sql::encode(*type, value.cell(), out);
      out.varint(weight);
    }
  }
  void decode(State& bag, Decoder& in) const {
    StringArena arena;
    for (uint64_t left = in.varint(); left > 0; --left) {
      const Constant value(*type, sql::decode(*type, in, arena, Text::borrowed));
      bag.emplace_hint(bag.end(), value, static_cast<int64_t>(in.varint()));
    }
  }
};

struct BagEnd : Bag {
  bool takes_last = false;

  void add(State& bag, const Vector* args, size_t row, int64_t weight) const {
    if (!args[0][row].is_null()) count(bag, args[0][row], weight);
  }
  Cell result(const State& bag, StringArena& arena) const {
    const auto is_present = [](const auto& entry) { return entry.second > 0; };
    const auto first_of = [&](const auto& begin, const auto& end) {
      const auto found = std::find_if(begin, end, is_present);
      return found == end ? Cell::null() : copy(*type, found->first.cell(), arena);
    };
    return takes_last ? first_of(bag.rbegin(), bag.rend()) : first_of(bag.begin(), bag.end());
  }
};

/// Its values are ROWs of the arguments, of which there are one or two.
struct Recomputing : Bag {
  std::shared_ptr<const Aggregator> prototype;

  void add(State& bag, const Vector* args, size_t row, int64_t weight) const {
    const size_t size = type->parts().size();
    const std::array<Cell, 2> both{args[0][row], args[size - 1][row]};
    count(bag, Cell::of_items({both.data(), size}), weight);
  }
  Cell result(const State& bag, StringArena& arena) const {
    const size_t size = type->parts().size();
    std::vector<Cell> records;
    for (const auto& [value, weight] : bag) {
      const std::span<const Cell> args = value.cell().items();
      for (int64_t left = weight; left > 0; --left) records.insert(records.end(), args.begin(), args.end());
    }
    const AggregatorPtr aggregator = prototype->clone();
    aggregator->grow(1);
    if (const std::vector<uint32_t> ids(records.size() / size); !ids.empty()) {
      const std::array<Vector, 2> args{{{records.data(), size}, {records.data() + 1, size}}};
      aggregator->add({{args.data(), size}, Selection::all(ids.size()), ids.data()});
    }
    Cell cell{};
    aggregator->results(Selection::all(1), &cell, 1, arena);
    return cell;
  }
};

/// A percentile of values that come and go. Each result is sought from where the last one was. It is saved as
/// Recomputing would be.
struct MovingPercentile {
  struct Order {
    bool operator()(double a, double b) const { return compare_reals(a, b) < 0; }
  };
  struct State {
    /// A value may be taken back before it has come, and counts as absent until then.
    std::map<double, int64_t, Order> weights;
    int64_t total = 0;
    /// So many values are less than `mark`.
    mutable double mark = 0;
    mutable int64_t below = 0;
  };
  Type row_type;
  double fraction;

  static int64_t present(int64_t weight) { return std::max<int64_t>(weight, 0); }
  static void count(State& state, double value, int64_t weight) {
    const auto entry = state.weights.try_emplace(value).first;
    const int64_t change = present(entry->second + weight) - present(entry->second);
    state.total += change;
    if (Order()(value, state.mark)) state.below += change;
    if ((entry->second += weight) == 0) state.weights.erase(entry);
  }

  static State create() { return {}; }
  static void add(State& state, const Vector* args, size_t row, int64_t weight) {
    if (!args[0][row].is_null()) count(state, args[0][row].real(), weight);
  }
  static void merge(State& state, const State& other) {
    for (const auto& [value, weight] : other.weights) count(state, value, weight);
  }
  void encode(const State& state, Encoder& out) const {
    out.varint(state.weights.size());
    for (const auto& [value, weight] : state.weights) {
      const std::array args{Cell::of_real(value), Cell::of_real(fraction)};
      sql::encode(row_type, Cell::of_items(args), out);
      out.varint(weight);
    }
  }
  void decode(State& state, Decoder& in) const {
    StringArena arena;
    for (uint64_t left = in.varint(); left > 0; --left) {
      const Vector value{sql::decode(row_type, in, arena, Text::borrowed).items().data(), 0};
      add(state, &value, 0, static_cast<int64_t>(in.varint()));
    }
  }

  Cell result(const State& state, StringArena& /*arena*/) const {
    if (state.total == 0) return Cell::null();
    const Place place(fraction, state.total);
    auto at = state.weights.lower_bound(state.mark);
    while (state.below > place.index) state.below -= present((--at)->second);
    for (; state.below + present(at->second) <= place.index; ++at) state.below += present(at->second);
    state.mark = at->first;
    if (place.share == 0 || place.index + 1 < state.below + at->second) return Cell::of_real(at->first);
    const auto is_present = [](const auto& entry) { return entry.second > 0; };
    return place.between(at->first, std::find_if(std::next(at), state.weights.end(), is_present)->first);
  }
};

Type row_of_arguments(const AggregateCall& call) {
  Columns args;
  for (const ExprPtr& arg : call.args) args.push_back({"", arg->type});
  return Type::row(std::move(args));
}

}  // namespace

AggregatorPtr make_collector(const AggregateCall& call, Retraction retraction) {
  const std::string& name = call.function->name;
  using Purpose = Collector::Purpose;
  const Purpose purpose = name == "ARRAY_AGG"      ? Purpose::array
                          : name == "STRING_AGG"   ? Purpose::text
                          : name == "SINGLE_VALUE" ? Purpose::single
                                                   : Purpose::percentile;
  if (retraction == Retraction::possible && purpose == Purpose::percentile) {
    return aggregator_of(MovingPercentile{row_of_arguments(call), call.args.back()->value.cell().real()});
  }
  if (retraction == Retraction::possible) return make_recomputing(call);
  return aggregator_of(Collector{purpose, call.args[0]->type, call.args.back()->value});
}

AggregatorPtr make_recomputing(const AggregateCall& call) {
  return aggregator_of(
      Recomputing{{std::make_shared<Type>(row_of_arguments(call))}, call.function->make(call, Retraction::never)});
}

AggregatorPtr make_bag_end(const Type& type, bool takes_last) {
  return aggregator_of(BagEnd{{std::make_shared<Type>(type)}, takes_last});
}

}  // namespace millrace::sql
