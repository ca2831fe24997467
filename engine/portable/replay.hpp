#pragma once

#include <millrace/engine/model/graph.hpp>

#include <span>
#include <string>

// This process's ProgramReplay. See model/runner.hpp.

namespace millrace::portable {

/// Called once, before main(), with its arguments. In a worker it puts the submitting process's in their place.
void install_replay(std::span<char*> arguments);

/// What a worker needs to come to the job that has just been started for `graph`. It holds secrets.
std::string launch_file(const Graph& graph);
/// Such a file, with which workers serve `runner` whatever the program's options say.
std::string launch_file_for(const std::string& runner, const std::string& file);

/// Whether main() has called boot_worker(), so that a runner can start this very program.
bool program_boots_workers();

}  // namespace millrace::portable
