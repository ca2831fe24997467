#pragma once

#include <millrace/engine/sql/bind/window_call.hpp>

namespace millrace::sql::bind {

/// Positions of keys.
using KeySet = std::vector<size_t>;

/// The aggregation of one SELECT, which takes its keys first, then its sets, then its calls. Its methods throw
/// GraphError, without a position.
class Grouping {
 public:
  /// `input` is what FROM gives.
  explicit Grouping(Attributes input) : input_(std::move(input)) {}

  /// Its position.
  size_t add_key(const ExprPtr& value);
  void set_window(WindowCall window);
  void set_sets(std::vector<KeySet> sets);
  /// The column of its result, which equal calls share.
  ExprPtr add_call(AggregateCall call);

  ExprPtr key(size_t position) const { return reference(keys_[position].result); }
  bool keys_mention(const Expr& column) const;
  /// The window, which `written` must repeat.
  const WindowSpec& window(const WindowCall& written) const;
  /// GROUPING(keys...).
  ExprPtr absent_keys(const Exprs& keys) const;
  /// `expr` in terms of the results. `stray` gets each column of the input that is no part of a key.
  ExprPtr over_results(const ExprPtr& expr, FunctionRef<void(const Attribute&)> stray) const;

  RelPtr apply(RelPtr input) const;

 private:
  struct Key {
    ExprPtr value;
    /// Before and after the sets that lack it make it NULL.
    Attribute column;
    Attribute result;
  };

  std::optional<size_t> find_key(const Expr& value) const;
  /// The numbers, from 1, of the sets that have a key.
  Exprs sets_with(size_t key) const;
  RelPtr once_for_each_set(RelPtr input) const;
  RelPtr with_seeds(RelPtr input, std::vector<AggregateCall>& calls) const;

  Attributes input_;
  Projection computed_;
  std::vector<Key> keys_;
  std::vector<KeySet> sets_;
  /// With several sets: which of them a row is in.
  std::optional<Attribute> set_number_;
  WindowCall written_window_;
  std::optional<WindowSpec> window_;
  std::vector<AggregateCall> calls_;
};

}  // namespace millrace::sql::bind
