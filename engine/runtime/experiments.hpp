#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace millrace {

/// The hard ways to run a pipeline, from --experiments. None of them may change a result.
struct Experiments {
  /// force_coders: every element on every edge is encoded and decoded.
  bool force_coders = false;
  /// restore_state: after each step, key groups and splits are saved and replaced by what is restored from the bytes.
  bool restore_state = false;
  /// no_fast_paths: composites run as their expansions, and every grouping runs the general trigger logic.
  bool no_fast_paths = false;
  /// batch_size=N
  size_t batch_size = 1024;
  /// stop_after_steps=N: a job that takes checkpoints takes one and stops, so that the next run must carry on.
  size_t stop_after_steps = 0;

  /// Throws OptionError for a name that is none of these.
  static Experiments parse(const std::vector<std::string>& names);
};

}  // namespace millrace
