#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

// SQL's windows, and the operators that make several rows of one.

namespace millrace::sql {

/// The lag of the time column of windows over endless input. Throws GraphError, with advice, if it has no watermark.
Duration lag_for_windows(const WindowSpec& window, const Traits& input);
/// Notes the windows' start and end as time columns, for rows whose own time has this lag.
void add_window_times(const WindowSpec& window, Duration lag, Traits& traits);

/// Gives each row once for each of its fixed or sliding windows, with their start and end after its columns.
Flow expand_windows(const Flow& input, const WindowSpec& window);
/// Puts the start and end of its window after the `cells` of each record, and leaves it in the global window.
AnyCollection leave_windows(const AnyCollection& input, const Columns& cells);

AnyCollection lower_unnest(const Rel& rel, const Flow& input);

/// Changes have no order, so an ORDER BY without a LIMIT says only how to show the rows that they add up to.
inline bool only_sorts_display(const Sort& sort, const Traits& input) {
  return input.is_updating && !sort.limit && sort.offset == 0;
}

}  // namespace millrace::sql
