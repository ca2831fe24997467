#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

#include <map>

namespace millrace::sql {

/// Lets the parts of a plan that do the same to the same records do it once, as the two uses of a view over a topic do.
class SharedWork {
 public:
  /// What `apply` gives, unless an earlier operation that equals `rel` gave it already. `condition` is that of a Filter
  /// which has been taken together with `rel`.
  AnyCollection once(const Rel& rel, const ExprPtr& condition, const Flow& input, FunctionRef<AnyCollection()> apply);

 private:
  struct Work {
    /// What is no expression.
    std::string settings;
    /// The id of each column in them is its position in the input.
    Exprs expressions;
    std::optional<AnyCollection> output;
  };

  std::multimap<CollectionId, Work> done_;
};

}  // namespace millrace::sql
