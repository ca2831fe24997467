#pragma once

#include <span>
#include <string_view>

// What a runner starts in a PROCESS or DOCKER environment. It fetches the staged program and runs it as its child. It
// is also the program millrace-boot, which is built from few sources and runs programs of any version: what it
// agrees with the child must stay as it is.

namespace millrace::portable {

/// A staged file is called SHA256-NAME. Any NAME but these is a shared library's.
inline constexpr std::string_view kStagedProgram = "program";
inline constexpr std::string_view kStagedLoader = "loader";
/// Its first line is how many arguments the program takes after its name. The child gets as many dashes, so that the
/// real ones show in no list of processes.
inline constexpr std::string_view kStagedLaunch = "launch";

/// Set for the child, with one line for each of: a descriptor of the launch file, a descriptor for its report, the
/// worker's id, the control endpoint and the logging endpoint.
inline constexpr const char* kWorkerVariable = "MILLRACE_WORKER";
/// The child reports this when it starts to serve.
inline constexpr char kServing = 'S';
/// It reports this and what went wrong, if anything, and closes the descriptor. Then it is killed.
inline constexpr char kEnded = 'E';

bool are_boot_flags(std::span<const char* const> arguments);

/// Runs a worker until its runner hangs up or this process's parent is gone. Returns an exit code, having written any
/// error to stderr. If the program never comes to serve, every bundle is failed with the reason.
int boot(std::span<const char* const> arguments);

}  // namespace millrace::portable
