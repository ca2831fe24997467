#pragma once

#include <millrace/connectors/text/file_sink.hpp>

#include <memory>
#include <string>

namespace millrace {

inline constexpr uint64_t kDefaultRollSize = uint64_t{128} << 20;
inline constexpr Duration kDefaultRollInterval = std::chrono::minutes(1);

struct WritePlan {
  std::string prefix;
  FileWriteOptions options;
  RecordFormat format;
  bool is_bounded;
};

/// Writes under hidden names, and renames: when the job ends, or on endless input with each checkpoint.
std::unique_ptr<Stage> make_shard_sink(const StageContext& context, const WritePlan& plan);

/// Writes each step's records at once to standard output, a pipe or a device.
std::unique_ptr<Stage> make_stream_sink(const StageContext& context, const WritePlan& plan);

inline bool names_standard_output(const std::string& prefix) { return prefix == "-" || prefix == "/dev/stdout"; }

}  // namespace millrace
