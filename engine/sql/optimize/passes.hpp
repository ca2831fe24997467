#pragma once

#include <millrace/engine/sql/optimize/rewrite.hpp>

// The passes of optimize(), each in a file of its own. Each gives a plan with the same rows, and at least the columns
// of the one that it got.

namespace millrace::sql {

RelPtr simplify_expressions(const RelPtr& plan);
/// Lets the columns that Projects only pass on keep their ids, so that most such Projects can go.
RelPtr remove_renames(const RelPtr& plan);
/// Merges Projects into each other, and Unions too.
RelPtr merge_projects(const RelPtr& plan);
/// Moves each term of a condition as far down as it may go, and makes joins simpler by what is tested above them.
RelPtr push_filters(const RelPtr& plan);
/// Leaves no lateral join. Throws GraphError for a subquery that has no other form.
RelPtr decorrelate(const RelPtr& plan);
RelPtr order_joins(const RelPtr& plan);
/// Leaves to each table the terms above its Scan that it can test itself.
RelPtr hand_over_filters(const RelPtr& plan);

/// Takes the fields that are used out of ROWs below the operations that hold rows.
RelPtr extract_fields(const RelPtr& plan);
/// Reads, computes and holds only what is needed for `result`, which are the only columns that it is sure to give.
RelPtr prune_columns(const RelPtr& plan, const Attributes& result);

/// Makes one operation of Windows and an Aggregate by those windows.
RelPtr fuse_windows(const RelPtr& plan);
/// Leaves no Windows of sessions.
RelPtr expand_sessions(const RelPtr& plan);
/// Makes a TopN of a ROW_NUMBER with a Filter straight above it.
RelPtr find_top_n(const RelPtr& plan);

/// For windows over endless input that has no watermark.
RelPtr add_watermarks(const RelPtr& plan, Duration max_delay);
/// Those on finite input, and those whose time nothing goes by.
RelPtr drop_watermarks(const RelPtr& plan);

}  // namespace millrace::sql
