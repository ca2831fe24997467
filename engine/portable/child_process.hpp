#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::portable {

struct ChildCommand {
  /// The first is looked for in $PATH unless it has a slash.
  std::vector<std::string> words;
  /// NAME=VALUE, on top of this process's environment.
  std::vector<std::string> variables;
  /// The descriptors that become its stdout and stderr.
  int output = 1;
  int errors = 2;
  /// The others that it keeps.
  std::vector<int> inherited;
};

/// Returns the child's id, which is also that of its process group: a terminal's signals do not reach it. It is killed
/// when the calling thread ends. If it cannot be run, it says so on its stderr and exits.
int start_child(const ChildCommand& command);

/// Returns the result of a system call, or throws "cannot ACTION: CAUSE" if that is negative.
int checked(long result, const std::string& action);

/// The last line that is not blank, without its indentation.
std::string last_line(std::string_view output);

}  // namespace millrace::portable
