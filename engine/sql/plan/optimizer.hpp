#pragma once

#include <millrace/engine/sql/plan/rel.hpp>
#include <millrace/engine/sql/settings.hpp>

namespace millrace::sql {

/// A plan that gives the same rows, in columns of the same types and order, and that can be lowered: it has no lateral
/// join, and no Windows of sessions. The same plan and table facts always give the same result.
RelPtr optimize(RelPtr plan, const Settings& settings);

/// One line for each operation, indented as a tree, with how it runs and which state grows without bound.
std::vector<std::string> explain(const Rel& plan, const Settings& settings);

}  // namespace millrace::sql
