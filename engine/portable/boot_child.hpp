#pragma once

#include <millrace/engine/portable/worker.hpp>

#include <string>
#include <vector>

namespace millrace::portable {

/// The staged files, on the worker's machine.
struct FetchedProgram {
  std::string program;
  /// Empty for a static program.
  std::string loader;
  /// The folders of its shared libraries, between colons.
  std::string library_path;
  std::string launch;
};

struct ChildEnding {
  bool has_served = false;
  /// Empty if all went well.
  std::string problem;
};

/// Runs the program as boot.hpp describes, until it has ended or this process's parent is no longer `parent`.
ChildEnding run_child(const FetchedProgram& fetched, const WorkerAddress& address, int parent);

}  // namespace millrace::portable
