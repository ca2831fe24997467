#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/aggregate/typed_aggregator.hpp>
#include <millrace/engine/sql/data/codec.hpp>

#include <boost/container/small_vector.hpp>

#include <limits>

namespace millrace::sql {

namespace {

__extension__ using UInt128 = unsigned __int128;

void write_count(int64_t count, Encoder& out) { out.varint(to_zigzag(count)); }
int64_t read_count(Decoder& in) { return from_zigzag(in.varint()); }
void write_real(double value, Encoder& out) { out.big_endian64(std::bit_cast<uint64_t>(value)); }
double read_real(Decoder& in) { return std::bit_cast<double>(in.big_endian64()); }

template <bool kHasArgument>
struct Count {
  static int64_t create() { return 0; }
  static void add(int64_t& count, const Vector* args, size_t row, int64_t weight) {
    count += kHasArgument && args[0][row].is_null() ? 0 : weight;
  }
  static void merge(int64_t& count, int64_t other) { count += other; }
  static Cell result(int64_t count, StringArena& /*arena*/) { return Cell::of_integer(count); }
  static void encode(int64_t count, Encoder& out) { write_count(count, out); }
  static void decode(int64_t& count, Decoder& in) { count = read_count(in); }
};

/// The sum is low + carry * 2^128, so that only the result can overflow, whatever the order.
struct ExactSum {
  Int128 low = 0;
  int64_t carry = 0;
  int64_t count = 0;

  void add(Int128 value) {
    if (__builtin_add_overflow(low, value, &low)) [[unlikely]]
      carry += value > 0 ? 1 : -1;
  }
};

/// total * 10^shift / count, rounded half away from zero, or nothing if it has more than 38 digits.
std::optional<Int128> scaled_mean(const ExactSum& sum, int shift) {
  const bool is_negative = sum.carry != 0 ? sum.carry < 0 : sum.low < 0;
  // Three words of magnitude, divided from the top.
  const auto low = static_cast<UInt128>(sum.low);
  const auto top = static_cast<uint64_t>(sum.carry - (sum.low < 0 ? 1 : 0));
  const UInt128 magnitude = is_negative ? -low : low;
  const auto count = static_cast<uint64_t>(sum.count);
  UInt128 rest = is_negative ? ~top + (low == 0 ? 1 : 0) : top;
  UInt128 mean = 0;
  for (const int bits : {64, 0}) {
    rest = (rest << 64) | static_cast<uint64_t>(magnitude >> bits);
    mean = (mean << 64) | (rest / count);
    rest %= count;
  }
  if (mean >= static_cast<UInt128>(power_of_ten(Decimal::kMaxDigits - shift))) return std::nullopt;
  const auto factor = static_cast<UInt128>(power_of_ten(shift));
  const auto scaled = static_cast<Int128>((mean * factor) + (((2 * rest * factor) + count) / (UInt128{2} * count)));
  return is_negative ? -scaled : scaled;
}

template <bool kIsDecimal>
struct SumExactly {
  bool is_mean = false;
  /// The digits that a decimal mean has after those of its input.
  int shift = 0;
  std::string text;

  static ExactSum create() { return {}; }
  static void add(ExactSum& sum, const Vector* args, size_t row, int64_t weight) {
    const Cell& cell = args[0][row];
    if (cell.is_null()) return;
    if constexpr (kIsDecimal) {
      sum.add(weight < 0 ? -cell.wide() : cell.wide());
    } else {
      sum.low += Int128{cell.integer()} * weight;
    }
    sum.count += weight;
  }
  static void merge(ExactSum& sum, const ExactSum& other) {
    sum.add(other.low);
    sum.carry += other.carry;
    sum.count += other.count;
  }
  Cell result(const ExactSum& sum, StringArena& /*arena*/) const {
    if (sum.count <= 0) return Cell::null();
    if constexpr (kIsDecimal) {
      const Int128 limit = power_of_ten(Decimal::kMaxDigits);
      const std::optional<Int128> value = is_mean ? scaled_mean(sum, shift) : sum.low;
      if (value && (is_mean || sum.carry == 0) && *value < limit && *value > -limit) return Cell::of_wide(*value);
      throw BadRecord(text + " has more than 38 digits");
    } else {
      const auto narrow = static_cast<int64_t>(sum.low);
      if (is_mean) {
        const double total = narrow == sum.low ? static_cast<double>(narrow) : static_cast<double>(sum.low);
        return Cell::of_real(total / static_cast<double>(sum.count));
      }
      if (narrow == sum.low) return Cell::of_integer(narrow);
      throw BadRecord(text + " overflows BIGINT; cast its argument to DECIMAL(38, 0) or DOUBLE");
    }
  }
  static void encode(const ExactSum& sum, Encoder& out) {
    const auto low = static_cast<int64_t>(sum.low);
    for (const int64_t word : {sum.count, low, static_cast<int64_t>(sum.low >> 64) ^ (low >> 63)})
      write_count(word, out);
    if (kIsDecimal) write_count(sum.carry, out);
  }
  static void decode(ExactSum& sum, Decoder& in) {
    sum.count = read_count(in);
    const int64_t low = read_count(in);
    sum.low = Cell{static_cast<uint64_t>(low), read_count(in) ^ (low >> 63)}.wide();
    if (kIsDecimal) sum.carry = read_count(in);
  }
};

/// What rounding took from a + b, which gave `sum`.
double rounding_error(double a, double b, double sum) {
  const double b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

/// Compensated, so that the order of its input hardly ever shows.
struct SumReals {
  struct State {
    double sum = 0;
    double error = 0;
    int64_t count = 0;
  };
  bool is_mean = false;

  static State create() { return {}; }
  static void add(State& state, const Vector* args, size_t row, int64_t /*weight*/) {
    if (!args[0][row].is_null()) merge(state, {args[0][row].real(), 0, 1});
  }
  static void merge(State& state, const State& other) {
    const double sum = state.sum + other.sum;
    state = {sum, state.error + (other.error + rounding_error(state.sum, other.sum, sum)), state.count + other.count};
  }
  Cell result(const State& state, StringArena& /*arena*/) const {
    if (state.count == 0) return Cell::null();
    const double sum = std::isfinite(state.sum) ? state.sum + state.error : state.sum;
    return Cell::of_real(is_mean ? sum / static_cast<double>(state.count) : sum);
  }
  static void encode(const State& state, Encoder& out) {
    write_real(state.sum, out);
    write_real(state.error, out);
    write_count(state.count, out);
  }
  static void decode(State& state, Decoder& in) { state = {read_real(in), read_real(in), read_count(in)}; }
};

/// Exact, as a sum of doubles that do not overlap, so that a value which is taken back leaves no trace.
struct SumRealsExactly {
  struct State {
    /// Ascending. Large values lie in the second list, scaled down so that it cannot overflow.
    std::array<boost::container::small_vector<double, 2>, 2> parts;
    /// Of all values, of infinities above and below, and of NaNs.
    std::array<int64_t, 4> counts{};
  };
  static constexpr double kLarge = 0x1p900;
  static constexpr double kScale = 0x1p100;
  bool is_mean = false;

  static void grow(boost::container::small_vector<double, 2>& parts, double value) {
    size_t kept = 0;
    for (const double part : parts) {
      const double sum = value + part;
      if (const double error = rounding_error(value, part, sum); error != 0) parts[kept++] = error;
      value = sum;
    }
    parts.resize(kept);
    if (value != 0) parts.push_back(value);
  }

  static State create() { return {}; }
  static void add(State& state, const Vector* args, size_t row, int64_t weight) {
    if (args[0][row].is_null()) return;
    const double value = args[0][row].real();
    state.counts[0] += weight;
    if (!std::isfinite(value)) {
      state.counts[std::isnan(value) ? 3 : value > 0 ? 1 : 2] += weight;
    } else if (std::abs(value) < kLarge) {
      grow(state.parts[0], value * static_cast<double>(weight));
    } else {
      grow(state.parts[1], value / kScale * static_cast<double>(weight));
    }
  }
  static void merge(State& state, const State& other) {
    for (size_t i = 0; i < state.parts.size(); ++i) {
      for (const double part : other.parts[i]) grow(state.parts[i], part);
    }
    for (size_t i = 0; i < state.counts.size(); ++i) state.counts[i] += other.counts[i];
  }
  Cell result(const State& state, StringArena& /*arena*/) const {
    if (state.counts[0] <= 0) return Cell::null();
    std::array<double, 2> sums{};
    for (size_t i = 0; i < sums.size(); ++i) {
      for (const double part : state.parts[i]) sums[i] += part;
    }
    double sum = sums[0] + (sums[1] * kScale);
    using Limits = std::numeric_limits<double>;
    if (state.counts[1] > 0) sum = Limits::infinity();
    if (state.counts[2] > 0) sum = -Limits::infinity();
    if (state.counts[3] > 0 || (state.counts[1] > 0 && state.counts[2] > 0)) sum = Limits::quiet_NaN();
    return Cell::of_real(is_mean ? sum / static_cast<double>(state.counts[0]) : sum);
  }
  static void encode(const State& state, Encoder& out) {
    for (const int64_t count : state.counts) write_count(count, out);
    for (const auto& parts : state.parts) {
      out.varint(parts.size());
      for (const double part : parts) write_real(part, out);
    }
  }
  static void decode(State& state, Decoder& in) {
    for (int64_t& count : state.counts) count = read_count(in);
    for (auto& parts : state.parts) {
      for (uint64_t left = in.varint(); left > 0; --left) parts.push_back(read_real(in));
    }
  }
};

struct Truth {
  /// Of FALSE and of TRUE.
  using State = std::array<int64_t, 2>;
  bool needs_all = false;

  static State create() { return {}; }
  static void add(State& counts, const Vector* args, size_t row, int64_t weight) {
    counts[args[0][row].low] += args[0][row].is_null() ? 0 : weight;
  }
  static void merge(State& counts, const State& other) { counts = {counts[0] + other[0], counts[1] + other[1]}; }
  Cell result(const State& counts, StringArena& /*arena*/) const {
    if (counts[0] + counts[1] <= 0) return Cell::null();
    return Cell::of_integer((needs_all ? counts[0] == 0 : counts[1] > 0) ? 1 : 0);
  }
  static void encode(const State& counts, Encoder& out) {
    for (const int64_t count : counts) write_count(count, out);
  }
  static void decode(State& counts, Decoder& in) { counts = {read_count(in), read_count(in)}; }
};

/// Means, and sums of the products of distances from them, which stay accurate where sums of squares would not.
struct Moments {
  struct State {
    double count = 0, mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
  };
  /// The argument that is y: for a variance, x again.
  size_t y = 0;
  bool is_of_sample = false;
  bool takes_root = false;
  bool is_correlation = false;

  static State create() { return {}; }
  void add(State& state, const Vector* args, size_t row, int64_t /*weight*/) const {
    if (!args[0][row].is_null() && !args[y][row].is_null()) merge(state, {1, args[0][row].real(), args[y][row].real()});
  }
  static void merge(State& a, const State& b) {
    if (b.count == 0) return;
    const double dx = b.mean_x - a.mean_x;
    const double dy = b.mean_y - a.mean_y;
    const double share = b.count / (a.count + b.count);
    const double factor = a.count * share;
    a = {a.count + b.count,
         a.mean_x + (dx * share),
         a.mean_y + (dy * share),
         a.xx + b.xx + (factor * dx * dx),
         a.yy + b.yy + (factor * dy * dy),
         a.xy + b.xy + (factor * dx * dy)};
  }
  Cell result(const State& state, StringArena& /*arena*/) const {
    if (is_correlation) {
      return state.xx == 0 || state.yy == 0 ? Cell::null()
                                            : Cell::of_real(state.xy / (std::sqrt(state.xx) * std::sqrt(state.yy)));
    }
    const double divisor = state.count - (is_of_sample ? 1 : 0);
    if (divisor <= 0) return Cell::null();
    return Cell::of_real(takes_root ? std::sqrt(state.xy / divisor) : state.xy / divisor);
  }
  static void encode(const State& state, Encoder& out) {
    for (const double part : {state.count, state.mean_x, state.mean_y, state.xx, state.yy, state.xy})
      write_real(part, out);
  }
  static void decode(State& state, Decoder& in) {
    state = {read_real(in), read_real(in), read_real(in), read_real(in), read_real(in), read_real(in)};
  }
};

struct Bits {
  /// The first letter after BIT_.
  char operation;

  static Cell create() { return Cell::null(); }
  void add(Cell& state, const Vector* args, size_t row, int64_t /*weight*/) const { merge(state, args[0][row]); }
  void merge(Cell& state, const Cell& other) const {
    if (other.is_null()) return;
    const uint64_t both = state.low & other.low;
    const uint64_t either = state.low | other.low;
    state = {state.is_null() ? other.low : operation == 'A' ? both : operation == 'O' ? either : either ^ both, 0};
  }
  static Cell result(const Cell& state, StringArena& /*arena*/) { return state; }
  static void encode(const Cell& state, Encoder& out) { sql::encode(TypeId::bigint, state, out); }
  static void decode(Cell& state, Decoder& in) {
    StringArena unused;
    state = sql::decode(TypeId::bigint, in, unused, Text::borrowed);
  }
};

}  // namespace

AggregatorPtr make_count(const AggregateCall& call, Retraction /*retraction*/) {
  return call.args.empty() ? aggregator_of(Count<false>()) : aggregator_of(Count<true>());
}

AggregatorPtr make_sum(const AggregateCall& call, Retraction retraction) {
  const Type& type = call.args[0]->type;
  const bool is_mean = call.function->name == "AVG";
  if (type.is_real()) {
    return retraction == Retraction::never ? aggregator_of(SumReals{is_mean}) : aggregator_of(SumRealsExactly{is_mean});
  }
  if (type.is_integer()) return aggregator_of(SumExactly<false>{is_mean, 0, to_string(call)});
  return aggregator_of(SumExactly<true>{is_mean, call.result.type.scale() - type.scale(), to_string(call)});
}

AggregatorPtr make_truth(const AggregateCall& call, Retraction /*retraction*/) {
  return aggregator_of(Truth{call.function->name == "BOOL_AND"});
}

AggregatorPtr make_moments(const AggregateCall& call, Retraction retraction) {
  if (retraction == Retraction::possible) return make_recomputing(call);
  const std::string& name = call.function->name;
  return aggregator_of(
      Moments{call.args.size() - 1, name.ends_with("SAMP"), name.starts_with("STDDEV"), name == "CORR"});
}

AggregatorPtr make_bits(const AggregateCall& call, Retraction retraction) {
  if (retraction == Retraction::possible) return make_recomputing(call);
  return aggregator_of(Bits{call.function->name[std::string_view("BIT_").size()]});
}

}  // namespace millrace::sql
