#pragma once

#include <millrace/engine/portable/fn_api/questions.hpp>
#include <millrace/engine/portable/parts/bundle.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>

namespace millrace::portable {

/// What all of a worker's processors share. It outlives them.
struct Workshop {
  const Graph& program;
  const Lowered& lowered;
  const PipelineOptions& options;
  Connections& connections;
  WorkerCache& cache;
};

struct BundleResult {
  fn::ProcessBundleResponse response;
  /// To be run when the runner has committed the bundle.
  std::vector<std::function<void()>> finalizers;
};

/// The chains of one stage, which run one bundle after another.
class Processor {
 public:
  static std::unique_ptr<Processor> make(const fn::ProcessBundleDescriptor& descriptor, const Workshop& workshop);
  virtual ~Processor() = default;

  /// If it throws, the processor is of no further use.
  virtual BundleResult process(const std::string& instruction, Questions& questions) = 0;
  /// Any thread may call it. The bundle in hand fails soon.
  virtual void cancel() = 0;
};

}  // namespace millrace::portable
