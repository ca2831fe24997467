#pragma once

#include <millrace/engine/sql/plan/traits.hpp>
#include <millrace/engine/sql/settings.hpp>

// How a plan becomes transforms. Every function here applies some to its input's pipeline, inside a composite of the
// operation's own, so what it defines itself must be wrapped in a step().

namespace millrace::sql {

/// The rows of one operation: an edge of the graph.
///
/// Unless its traits say that it is windowed, it is in the global window. No timestamp is before the watermark, and
/// they mean nothing else.
///
/// An updating flow's records end in a *weight*: 1 for a row that comes, and -1 for one that goes. A row goes only
/// after it came, and from the same key group, so consumers that take their input in order never see a negative count.
/// Stateful operators emit each key's net change per step, a row's old version straight before its new one.
struct Flow {
  AnyCollection records;
  Attributes columns;
  Traits traits;

  /// Its cells, with the weight if there is one.
  Columns cells() const { return cells_of(columns, traits.is_updating); }
  size_t width() const { return std::max<size_t>(1, columns.size() + (traits.is_updating ? 1 : 0)); }
  static Columns cells_of(const Attributes& columns, bool is_updating);
};

/// Runs `expand` as a transform of this name, inside the one that is being applied. A number is added to a name that
/// is taken.
AnyCollection step(const std::string& name, const std::vector<AnyCollection>& inputs,
                   FunctionRef<AnyCollection()> expand);

/// Keeps the rows for which `condition`, which may be null, is TRUE, and computes `project` for them. Weights are
/// passed on. A row that has no result is a bad record.
Flow calculate(const Flow& input, const ExprPtr& condition, const Project& project);

/// UNION ALL: records of `columns`, with weights if any input has them.
AnyCollection unite(const std::vector<Flow>& inputs, const Attributes& columns);

/// The millisecond that a TIMESTAMP of `column` lies in. Throws BadRecord for NULL.
Timestamp timestamp_of(const Cell& cell, const Attribute& column);
/// Makes `time` the event time of endless rows.
AnyCollection set_watermark(const Flow& input, const Attribute& time, Duration max_delay);
/// Gives each record the timestamp `time` + `lag`, for a TimeColumn with that lag or for finite rows. NULL is a bad
/// record. A timestamp before the watermark is then a late row.
AnyCollection stamp(const Flow& input, const Attribute& time, Duration lag);
/// The same records under a watermark that is `lag` behind theirs.
AnyCollection hold_back(const AnyCollection& input, Duration lag);
/// The same records in other windows.
AnyCollection rewindow(const AnyCollection& input, const WindowFn& fn);

// Each gives records of rel.columns, with weights if `traits`, which are the operation's own, say so.
AnyCollection lower_aggregate(const Rel& rel, const Flow& input, const Traits& traits, const Settings& settings);
AnyCollection lower_join(const Rel& rel, const Flow& left, const Flow& right, const Traits& traits,
                         const Settings& settings);
/// A Sort, an Over or a TopN.
AnyCollection lower_order(const Rel& rel, const Flow& input, const Traits& traits, const Settings& settings);

}  // namespace millrace::sql
