#pragma once

#include <millrace/connectors/database/backend.hpp>

// Dividing a read by the values of a column.

namespace millrace::database {

inline constexpr size_t kMostRanges = 4096;

/// What a server has found out about some columns.
struct Survey {
  struct Values {
    /// That are not NULL.
    double count = 0;
    /// Literals in ascending order, with about as many rows from each to the next.
    std::vector<std::string> quantiles;
  };

  double rows = 0;
  std::vector<Values> columns;
};

/// Whether its order is total and its text exact on every server.
bool suits_ranges(const Column& column);

/// Divides by the split column, or else by whichever column spreads the rows best. `survey` is called at most once.
Division divide_by_column(const ReadPlan& plan, FunctionRef<Survey(const std::vector<const Column*>&)> survey);

/// Whether the user has asked for more than one range.
inline bool wants_ranges(const ReadOptions& options) { return options.splits > 1 || !options.split_column.empty(); }

/// For a query or a view, which is divided only on request: each range runs it anew, which gives other rows if it has a
/// LIMIT or reads the clock.
Division undivided(const ReadPlan& plan);

/// The ranges of `expression` below, between and above some literals in ascending order, of which there is at least
/// one.
std::vector<std::string> ranges_around(const std::string& expression, const std::vector<std::string>& bounds);

}  // namespace millrace::database
