#pragma once

#include <millrace/engine/runtime/column.hpp>

namespace millrace {

/// Roughly the bytes that each of `rows` takes in memory, its slot included, judged by the middle one. There must be
/// one. It costs an encoding, since what an element owns outside its slot shows nowhere else.
size_t weigh_middle_row(const ElementType& type, const Batch& batch, Selection rows);

}  // namespace millrace
