#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

namespace millrace::sql::ordering {

/// More rows, or microseconds, than any partition spans.
inline constexpr int64_t kUnbounded = int64_t{1} << 61;

/// A column or a constant.
struct Argument {
  std::optional<size_t> position;
  Constant constant;

  Vector in(const Cell* records, size_t width) const {
    return position ? Vector{records + *position, width} : Vector{&constant.cell(), 0};
  }
};

/// One end of a frame.
struct FrameEdge {
  /// How many rows after the current one; negative for those before. For RANGE, only its sign and whether it is
  /// unbounded.
  int64_t rows = 0;
  /// For RANGE with an offset: the columns that hold the sort key, and that key moved by the offset, in one type.
  struct Values {
    size_t key;
    size_t moved;
  };
  std::optional<Values> values;
};

/// A call whose expressions have become columns.
struct OverFunction {
  OverCall call;
  std::vector<Argument> args;
  std::optional<size_t> filter;
  FrameEdge from;
  FrameEdge to;
};

/// An Over for records that hold everything its calls need.
struct OverPlan {
  /// What must be computed first: the input's columns, then those that the calls need besides.
  Project prepare;
  size_t input_columns = 0;
  std::vector<OverFunction> functions;
  bool is_descending = false;

  OverPlan(const Over& over, const Attributes& input);

  Columns cells() const { return {prepare.columns.begin(), prepare.columns.end()}; }
  Columns results() const;
  std::string description() const;

 private:
  size_t column_for(const ExprPtr& value);
  FrameEdge edge_for(const FrameBound& bound, const Frame& frame, const SortKeys& order);
};

/// How many rows before and after the current one a result depends on, at most.
struct Reach {
  int64_t before = 0;
  int64_t after = 0;
};
Reach reach_of(const OverCall& call);

/// Whether the call looks at its frame.
bool has_frame(const OverCall& call);

}  // namespace millrace::sql::ordering
