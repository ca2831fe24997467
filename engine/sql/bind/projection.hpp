#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

namespace millrace::sql::bind {

/// Makes columns of expressions, for the operations that take only columns, with one Project for them all.
class Projection {
 public:
  /// A column of `input`, or a new one that apply() adds.
  Attribute column_for(const ExprPtr& value, const Attributes& input);
  /// Always a new one.
  Attribute add(const ExprPtr& value, std::string name);
  /// The input's columns, then the new ones.
  RelPtr apply(RelPtr input) const;
  /// Only the new ones.
  RelPtr apply_alone(RelPtr input) const { return make_rel(added_, {std::move(input)}); }

 private:
  Project added_;
};

/// A key of an ORDER BY.
struct SortValue {
  ExprPtr value;
  bool is_descending = false;
  bool nulls_first = false;

  bool operator==(const SortValue& other) const {
    return same(*value, *other.value) && is_descending == other.is_descending && nulls_first == other.nulls_first;
  }
};
using SortValues = std::vector<SortValue>;

SortKeys sort_keys(const SortValues& order, const Attributes& input, Projection& projection);
/// Gives the input's columns, and perhaps more.
RelPtr sorted(RelPtr input, const SortValues& order, std::optional<uint64_t> limit = {}, uint64_t offset = 0);

bool same(const Exprs& a, const Exprs& b);
bool mentions_any(const Expr& expr, const Attributes& columns);
Exprs references(const Attributes& columns);
/// Its columns, with the literals of a SELECT in place of theirs.
Exprs outputs_of(const Rel& rel);
/// With the same names and types, and new ids.
Attributes renewed(const Attributes& columns);
/// What a SELECT without FROM reads.
inline RelPtr one_row() { return make_rel(Values{{}, {Exprs()}}); }
inline RelPtr distinct(const RelPtr& input) { return make_rel(Aggregate{input->columns}, {input}); }

}  // namespace millrace::sql::bind
