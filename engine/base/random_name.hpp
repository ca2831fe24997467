#pragma once

#include <cstddef>
#include <string>

namespace millrace {

/// That many random hex digits, different in every process.
std::string random_name(size_t length);

}  // namespace millrace
