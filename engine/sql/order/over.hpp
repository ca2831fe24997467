#pragma once

#include <millrace/engine/sql/order/over_plan.hpp>
#include <millrace/engine/sql/order/partition_group.hpp>
#include <millrace/engine/sql/order/sort_stage.hpp>

// The three ways to run an Over. Each borrows its spec.

namespace millrace::sql::ordering {

struct OverSpec : PartitionSpec {
  OverPlan plan;
  /// The input's key, if changes are to be paired by it.
  std::vector<size_t> key;
};

/// For whole partitions of finite input.
SliceWriter make_over_writer(const OverSpec& spec);

/// Keeps every row with its results, computes again those that a change can reach, and emits the net change.
std::unique_ptr<KeyGroup> make_updating_over_group(const OverSpec& spec);

/// Whether no later row changes the result of an earlier one.
bool looks_only_back(const OverCall& call);
/// For such a call in order of time: how many microseconds back it needs anything, or kUnbounded.
int64_t memory_span(const OverCall& call);
/// For rows in order of time, with calls that look only back. A row comes out when the watermark has passed it.
std::unique_ptr<KeyGroup> make_streaming_over_group(const OverSpec& spec);

}  // namespace millrace::sql::ordering
