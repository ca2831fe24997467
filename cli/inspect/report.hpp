#pragma once

#include <millrace/windowing/time.hpp>

#include <optional>
#include <string>
#include <vector>

namespace millrace::cli {

struct CheckpointReport {
  std::string job_id;
  Timestamp written;
  int64_t bytes = 0;
};

/// What a job directory holds. The members' names are those of the JSON, which docs/inspect.md explains.
struct Report {
  struct Position {
    std::string transform;
    std::string input;
    std::optional<int32_t> partition;
    std::optional<int64_t> offset;
    std::string words;
  };
  struct Transform {
    std::string name;
    int64_t state_bytes = 0;
    /// Of its output, unless that is at the start or the end of time.
    std::optional<Timestamp> watermark;
    bool finished = false;
  };
  struct Example {
    std::string reason;
    std::string origin;
    std::string record;
  };
  struct Rejects {
    std::string transform;
    std::string kind;
    /// Without what differs from record to record.
    std::string reason;
    int64_t count = 0;
    std::vector<Example> examples;
  };

  std::string directory;
  /// The process that has locked it.
  std::optional<int64_t> process;
  std::optional<CheckpointReport> checkpoint;
  std::vector<Position> positions;
  std::vector<Transform> transforms;
  std::vector<Rejects> rejects;
  std::vector<std::string> problems;
};

// These fill in their parts from `report.directory`, where they change and lock nothing. What is damaged or cannot be
// read becomes one of the report's problems.

/// With `verify` it reads all the state, to check its checksums.
void read_checkpoint(Report& report, bool verify);
void read_rejects(Report& report, size_t examples);

std::string as_tables(const Report& report);
std::string as_json(const Report& report);

}  // namespace millrace::cli
