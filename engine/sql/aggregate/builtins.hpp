#pragma once

#include <millrace/engine/sql/aggregate/aggregator.hpp>

// The aggregators behind aggregate_call(). Each is an AggregateFunction::make, and all but those of collect.cpp skip
// NULLs. What they encode is a stored format.

namespace millrace::sql {

using AggregatorPtr = std::unique_ptr<Aggregator>;

// sums.cpp
AggregatorPtr make_count(const AggregateCall& call, Retraction retraction);
/// SUM or AVG.
AggregatorPtr make_sum(const AggregateCall& call, Retraction retraction);
/// BOOL_AND or BOOL_OR.
AggregatorPtr make_truth(const AggregateCall& call, Retraction retraction);
/// The variances, deviations and covariances, and CORR.
AggregatorPtr make_moments(const AggregateCall& call, Retraction retraction);
/// BIT_AND, BIT_OR or BIT_XOR.
AggregatorPtr make_bits(const AggregateCall& call, Retraction retraction);

// choices.cpp
/// MIN, MAX or ANY_VALUE, which is MIN.
AggregatorPtr make_extreme(const AggregateCall& call, Retraction retraction);
/// MIN_BY, MAX_BY, FIRST_VALUE or LAST_VALUE.
AggregatorPtr make_choice(const AggregateCall& call, Retraction retraction);

// collect.cpp
inline constexpr const char* kSecondRowError = "a subquery that stands for one value gave more than one row";
/// ARRAY_AGG, STRING_AGG, PERCENTILE_CONT or SINGLE_VALUE.
AggregatorPtr make_collector(const AggregateCall& call, Retraction retraction);
/// Lets any function retract. It keeps the distinct arguments with their counts, and for each result runs the function
/// over them in ascending order.
AggregatorPtr make_recomputing(const AggregateCall& call);
/// MIN or MAX that can retract.
AggregatorPtr make_bag_end(const Type& type, bool takes_last);

// distinct.cpp
/// Gives `inner` each accumulator's distinct arguments once.
AggregatorPtr make_distinct(const AggregateCall& call, AggregatorPtr inner);

}  // namespace millrace::sql
