#pragma once

#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/sql/join/join_spec.hpp>

namespace millrace::sql {

/// The keyed stage of a join, whose inputs are tagged rows. Each row meets those of the other side that came before it,
/// and is then kept until its deadline.
Implementation keyed_join(JoinSpecPtr spec);

}  // namespace millrace::sql
