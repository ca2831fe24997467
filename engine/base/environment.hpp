#pragma once

#include <initializer_list>
#include <string>

namespace millrace {

/// The first of these environment variables that is set and not empty, else empty.
std::string environment(std::initializer_list<const char*> names);

}  // namespace millrace
