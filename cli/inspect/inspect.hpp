#pragma once

#include <span>

namespace millrace::cli {

/// Runs what follows `millrace inspect`, and returns the exit code. Throws Error if there is no job directory.
int run_inspect(std::span<const char* const> words);

}  // namespace millrace::cli
