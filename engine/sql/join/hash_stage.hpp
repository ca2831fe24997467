#pragma once

#include <millrace/engine/runtime/stage.hpp>
#include <millrace/engine/sql/join/join_spec.hpp>

namespace millrace::sql {

/// A join whose side input is the tagged rows of the finite side `built`. Once that is complete, the records of the
/// main input are joined in their own chain, and give the first output.
///
/// If there is a second output and the side outgrows memory, it goes there instead, followed by the main input, both as
/// tagged rows for a keyed join. Otherwise the job then fails.
std::unique_ptr<Stage> make_hash_join(const StageContext& context, JoinSpecPtr spec, Side built);

}  // namespace millrace::sql
