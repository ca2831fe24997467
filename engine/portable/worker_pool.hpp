#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <memory>
#include <string>

namespace millrace::portable {

/// The LOOPBACK environment: a service on 127.0.0.1 that starts workers as threads of this process, for as long as it
/// lives. The logger outlives it.
class WorkerPool {
 public:
  WorkerPool(const Graph& graph, const PipelineOptions& options, Logger& logger);
  ~WorkerPool();

  std::string endpoint() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace millrace::portable
