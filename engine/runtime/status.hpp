#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/model/pipeline_result.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

using Seconds = std::chrono::duration<double>;

/// The name of that input.
inline constexpr const char* kStandardInputName = "standard input";
/// Among the Implementation::output_prefixes of a sink that prints, so that nothing is drawn between its lines.
inline constexpr const char* kStandardOutputPath = "/dev/stdout";

/// A file, a partition or another split that is being read.
struct InputStatus {
  enum class Unit : uint8_t { bytes, records };

  /// As users know it. Never a secret.
  std::string name;
  /// What is there and has not been read, if that is known.
  std::optional<uint64_t> backlog;
  Unit unit = Unit::bytes;
  /// For a part of a split: its id, as in Split::list_parts().
  uint64_t id = 0;

  // The engine fills in the rest.
  /// Set while it is known to be caught up: for how long it has been.
  std::optional<Seconds> quiet_for;
  /// The latest event time that it has delivered, or else its own watermark.
  Timestamp event_time = Timestamp::min();
  /// It is left out of the watermark until it delivers again.
  bool is_idle = false;
};

/// What a stage says of itself.
struct StageStatus {
  std::vector<InputStatus> inputs;
  /// How many keys or rows it holds in memory.
  std::optional<uint64_t> entries;
  /// Why its hold() is where it is, to follow its name in a sentence: "waits for a side input".
  std::string hold_reason;
};

/// A transform as the embedded engine runs it. Counts and times are totals of this run.
struct NodeStatus {
  /// How its output watermark comes from its inputs' event times.
  struct EventTime {
    /// Without one, the watermark is the clock.
    std::optional<Duration> max_delay;
    bool follows_clock = false;
    /// How long an input must be quiet to be idle.
    Duration idle_after{};
    /// The input whose event time the watermark goes by: the id of its source, and its own.
    std::optional<TransformId> deciding_source;
    uint64_t deciding_input = 0;
  };

  TransformId transform = 0;
  /// The nodes that feed it.
  std::vector<TransformId> producers;
  std::vector<TransformId> side_producers;
  bool is_stage = false;
  bool is_source = false;
  bool prints = false;
  bool is_bounded = true;
  uint64_t received = 0;
  uint64_t sent = 0;
  /// The time that lanes have spent in it, and not downstream. It is sampled, from the job's first status() on.
  Seconds busy{};
  /// The time for which it could take no more input, so that what feeds it had to wait.
  Seconds full{};

  Timestamp input_watermark = Timestamp::min();
  Timestamp output_watermark = Timestamp::min();
  Timestamp hold = Timestamp::max();
  /// Its earliest window or timer, which is due when the input watermark is past this.
  Timestamp next_timer = Timestamp::max();
  std::optional<EventTime> event_time;
  /// It gets no turn, because a stage downstream is full.
  bool is_paused = false;

  /// Of many inputs, `stage` lists those that are furthest behind. These count them all.
  StageStatus stage;
  size_t input_count = 0;
  uint64_t backlog_bytes = 0;
  uint64_t backlog_records = 0;
  /// Its share of the last checkpoint.
  uint64_t saved_bytes = 0;
};

struct CheckpointStatus {
  /// Those of this run that are durable. The rest is about the last of them.
  uint64_t count = 0;
  Timestamp completed = Timestamp::min();
  Seconds pause{};
  /// Until it was durable and its output committed.
  Seconds duration{};
  uint64_t bytes = 0;
};

/// The rejects of one kind from one transform.
struct RejectStatus {
  /// Long texts are cut.
  struct Sample {
    std::string reason;
    std::string origin;
    std::string record;
  };
  std::string transform;
  bool late = false;
  uint64_t count = 0;
  /// The last few, oldest first.
  std::vector<Sample> latest;
};

/// A job of the embedded engine, between two steps.
struct JobStatus {
  /// A step, or the job's start, that has outlasted the caller's patience. Only the times, the rejects and the memory
  /// are then fresh.
  struct Stall {
    /// At least.
    Seconds duration{};
    /// What lanes are in now.
    std::vector<TransformId> transforms;
  };

  JobState state = JobState::running;
  /// Processing time.
  Timestamp now;
  bool has_wall_clock = true;
  Seconds elapsed{};
  /// The part of that for which `busy` has been sampled.
  Seconds sampled{};
  size_t lanes = 1;
  bool is_bounded = true;
  std::optional<Duration> idle_timeout;
  std::optional<Stall> stall;
  /// In topological order.
  std::vector<NodeStatus> nodes;
  /// Unless it takes none.
  std::optional<CheckpointStatus> checkpoints;
  std::vector<RejectStatus> rejects;
  /// Of the whole process.
  Seconds process_cpu{};
  uint64_t resident_bytes = 0;
  uint64_t memory_limit = 0;
  bool has_spilled = false;
};

}  // namespace millrace
