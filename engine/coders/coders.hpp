#pragma once

// Coder<T> for standard types and described structs.

#include <millrace/engine/coders/compound_coders.hpp>
#include <millrace/engine/coders/scalar_coders.hpp>
#include <millrace/engine/coders/struct_coder.hpp>
