#pragma once

#include "runner.hpp"

namespace millrace::cli {

/// Reads statements from the terminal and runs them, until the user leaves.
void run_prompt(Runner& runner);

}  // namespace millrace::cli
