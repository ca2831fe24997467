#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <functional>
#include <stop_token>
#include <string>

namespace millrace::portable {

class Connections;

/// What a runner tells a worker. The endpoints are HOST:PORT.
struct WorkerAddress {
  std::string id;
  std::string control_endpoint;
  /// Empty for none.
  std::string logging_endpoint;
};

/// Runs the runner's bundles of a program's graph, until the runner hangs up or `stop` is asked for. One process may
/// serve several times at once. It calls `on_hang_up` before it waits for the bundles that are still running.
void serve(const Graph& graph, const PipelineOptions& options, const WorkerAddress& address,
           const std::stop_token& stop, const std::function<void()>& on_hang_up = {});
/// The same over connections that are open.
void serve(const Graph& graph, const PipelineOptions& options, Connections& connections, const std::stop_token& stop,
           const std::function<void()>& on_hang_up = {});

}  // namespace millrace::portable
