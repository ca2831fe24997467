#pragma once

#include <millrace/connectors/text/shard_names.hpp>
#include <millrace/connectors/text/sink_stages.hpp>
#include <millrace/engine/base/iterable.hpp>

// How the workers of a distributed runner write one output together. docs/runners.md has the guarantees.

namespace millrace {

/// What the workers of one write have in common. Thread-safe.
class SharedOutput {
 public:
  /// For the transform that is being applied.
  SharedOutput(WritePlan plan, GraphBuilder& builder);

  const WritePlan& plan() const { return plan_; }
  const ShardNames& names() const { return names_; }
  FileSystem& files() const { return *plan_.options.files; }

  /// What every file starts with. Alone, it is a valid file.
  const std::string& opening() const { return opening_; }

  /// Makes a durable file under a hidden name, and returns that. Later names sort after earlier ones.
  std::string stage(FunctionRef<void(OutputFile&)> fill) const;
  /// Whether `path` has that size, and was written since this job was submitted.
  bool may_have_written(const std::string& path, uint64_t size) const;
  /// Removes this job's hidden files, and those that earlier jobs have left for the very same files.
  void remove_staged() const;

 private:
  WritePlan plan_;
  ShardNames names_;
  std::string opening_;
  /// When the job was submitted, in nanoseconds since 1970.
  int64_t submitted_;
  /// A hidden file's path is `staged_`, `submitted_`, the time, a random part and ".tmp".
  std::string staged_;
};
using SharedOutputPtr = std::shared_ptr<const SharedOutput>;

/// The elements that pass between the parts of a write.
using Note = KV<Bytes, Bytes>;
using NoteGroup = KV<Bytes, Iterable<Bytes>>;

/// Applies an operator that emits Notes.
PCollection<Note> make_notes(const std::string& name, const AnyCollection& input, const Implementation& how);
PCollection<NoteGroup> group_notes(const PCollection<Note>& notes);
/// Applies the operator that ends a write.
void finish_write(const std::string& name, const AnyCollection& input, const SharedOutput& output,
                  const std::string& payload, Implementation how);

/// Of an operator whose constructor takes its context and the output.
template <class Part>
Implementation part_of_write(const SharedOutputPtr& output, WindowUse windows = WindowUse::needs) {
  return {.make_operator = [output](NodeContext& context) { return std::make_unique<Part>(context, *output); },
          .windows = windows};
}

/// Bundles stage pieces of files, and one last step puts the files in place.
void write_finite_together(const AnyCollection& input, const SharedOutputPtr& output, const std::string& payload);
/// The runner holds each file's records until it is complete, so that its checkpoints refer to no file.
void write_endless_together(const AnyCollection& input, const SharedOutputPtr& output, const std::string& payload);

}  // namespace millrace
