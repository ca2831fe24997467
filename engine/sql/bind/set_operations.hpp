#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

// The inputs have columns of the same types. The result has the first one's names. All this works on updating input.

namespace millrace::sql::bind {

RelPtr union_all(std::vector<RelPtr> inputs);
RelPtr intersect(const RelPtr& left, const RelPtr& right, bool keeps_duplicates);
RelPtr except(const RelPtr& left, const RelPtr& right, bool keeps_duplicates);

}  // namespace millrace::sql::bind
