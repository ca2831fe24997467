#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/runtime/sharing.hpp>

namespace millrace::portable {

class Bundle;
struct Reading;

/// One of Beam's primitives.
struct Part {
  enum class Kind : uint8_t { impulse, test_stream, flatten, group_by_key, par_do, stateful, splittable };

  Kind kind = Kind::par_do;
  /// The name of the transform that it is a part of, and if that has several, # and what it does.
  std::string id;
  TransformId origin = 0;
  std::vector<CollectionId> inputs;
  std::vector<CollectionId> side_inputs;
  std::vector<CollectionId> outputs;
  /// The last output takes its rejects.
  bool has_dead_letters = false;
  /// The id of the reshuffle that it is a part of, which runners replace by their own.
  std::string reshuffle;

  /// What a worker runs for a ParDo, stateful or not.
  std::function<Implementation(Bundle&)> make;
  std::shared_ptr<const Reading> reading;
  std::shared_ptr<const ScriptSharing> script;
};

/// A graph in Beam's primitives, without any stage that needs one process. The program's collections keep their ids,
/// though not always their windows: see late_windows.hpp.
struct Lowered {
  std::shared_ptr<std::vector<CollectionNode>> collections;
  /// Each comes after those that make its inputs.
  std::vector<Part> parts;
};

/// The same in every process. Throws a GraphError that names a transform which the runner cannot run.
Lowered lower(const Graph& graph, const PipelineOptions& options);

}  // namespace millrace::portable
