#pragma once

#include <millrace/engine/transforms/create.hpp>

namespace millrace::detail {

/// Checkpoints hold these, so the same values must give the same numbers in every release.
struct ValuesDigest {
  uint64_t in_any_order = 0;
  uint64_t in_order = 0;
};

/// It leaves out what differs between two runs of one program: the order within maps and unordered sets, and times that
/// this process can have read from the clock before `made`.
ValuesDigest digest_values(const HeldValues& values, std::chrono::system_clock::time_point made);

}  // namespace millrace::detail
