#pragma once

#include <millrace/engine/portable/translation.hpp>

#include <memory>

namespace millrace::portable {

/// The LOOPBACK environment: a service on 127.0.0.1 that starts workers as threads of this process, for as long as it
/// lives. It serves only those who have read its environment, whose token a runner sends back with each request. The
/// logger outlives it.
class WorkerPool {
 public:
  WorkerPool(const Graph& graph, const PipelineOptions& options, Logger& logger);
  ~WorkerPool();

  beam::Environment environment() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace millrace::portable
