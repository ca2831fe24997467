#pragma once

#include <millrace/connectors/database/backend.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace::database {

/// Inside the expand() of the transform that will read it.
///
/// On the embedded engine it has one split, which divides the read when it starts and reads several ranges at once. For
/// a distributed runner the read is divided now, each range becomes a split, and the source holds their snapshot.
std::shared_ptr<const Source> make_source(ReadPlan plan, GraphBuilder& builder);

}  // namespace millrace::database
