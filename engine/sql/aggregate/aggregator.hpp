#pragma once

#include <millrace/engine/runtime/batch.hpp>
#include <millrace/engine/sql/expr/expr.hpp>

#include <functional>

namespace millrace::sql {

/// Values on their way into accumulators: args[a][rows[i]] goes into accumulator ids[i].
struct AggregateInput {
  std::span<const Vector> args;
  Selection rows;
  const uint32_t* ids = nullptr;
  /// By row: 1 to add the value, or -1 to take back one that was added. Without cells, all are 1.
  Vector weights;
};

/// An array of one aggregate function's accumulators. One thread at a time uses it.
class Aggregator {
 public:
  Aggregator() = default;
  Aggregator& operator=(const Aggregator&) = delete;
  virtual ~Aggregator() = default;

  virtual std::unique_ptr<Aggregator> clone() const = 0;
  /// Adds fresh accumulators until there are `count`.
  virtual void grow(size_t count) = 0;
  /// Makes these fresh again, and frees what they held.
  virtual void reset(Selection ids) = 0;
  virtual void add(const AggregateInput& input) = 0;
  /// Merges accumulator rows[i] of `from`, which may be this, into another one, ids[i].
  virtual void merge(const Aggregator& from, Selection rows, const uint32_t* ids) = 0;
  /// Sets results[i * stride] from accumulator ids[i]. What they point to lies in `arena`. Throws BadRecord if one does
  /// not fit its type.
  virtual void results(Selection ids, Cell* results, size_t stride, StringArena& arena) const = 0;

  virtual void encode(uint32_t id, Encoder& out) const = 0;
  /// Into a fresh accumulator.
  virtual void decode(uint32_t id, Decoder& in) = 0;

 protected:
  Aggregator(const Aggregator&) = default;
};

/// Whether values will be taken back. That costs memory: MIN, for one, then keeps every distinct value.
enum class Retraction : uint8_t { never, possible };

struct AggregateCall;

struct AggregateFunction {
  /// In upper case.
  std::string name;
  /// Its result depends on the order of its input, so lanes must not combine for it.
  bool needs_order = false;
  /// Its accumulator grows with its input.
  bool keeps_values = false;
  /// It deals with neither DISTINCT nor FILTER. Throws GraphError if it cannot retract.
  std::function<std::unique_ptr<Aggregator>(const AggregateCall&, Retraction)> make;
};

struct AggregateCall {
  std::shared_ptr<const AggregateFunction> function;
  Exprs args;
  bool is_distinct = false;
  /// May be null.
  ExprPtr filter;
  Attribute result;
};

/// A call of the built-in aggregate `name`, in upper case, with a new result column. COUNT without arguments counts
/// rows. Throws GraphError, without a position, if the arguments do not suit it.
AggregateCall aggregate_call(std::string_view name, Exprs args);
/// Those that a user may type. There is also SINGLE_VALUE, which fails on a second row.
const std::vector<std::string>& aggregate_names();

/// With DISTINCT dealt with. The caller evaluates the arguments, and leaves out the rows that FILTER does.
std::unique_ptr<Aggregator> make_aggregator(const AggregateCall& call, Retraction retraction);
/// Its result for no rows.
ExprPtr empty_result(const AggregateCall& call);
std::string to_string(const AggregateCall& call);

}  // namespace millrace::sql
