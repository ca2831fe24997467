#pragma once

#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/testing/assertion_ledger.hpp>

#include <exception>
#include <optional>

namespace millrace {

namespace detail {

/// A fresh temporary folder, removed with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

 protected:
  const std::string& scratch_path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace detail

/// A Pipeline for tests, in any framework that fails a test on an exception. It makes sure that every PAssert runs.
///
/// Options that are left unset choose the hard way: three threads, batches of three, every element through its coder,
/// and all state saved and restored after each step. The job directory is a temporary folder.
class TestPipeline : private detail::ScratchFolder, public Pipeline {
 public:
  explicit TestPipeline(PipelineOptions options = {});
  /// Cancels its job. Throws AssertionError if an assertion has not passed, unless run() or the test has thrown.
  ~TestPipeline() noexcept(false);  // NOLINT(bugprone-exception-escape)

  /// Runs the job to its end. Throws JobError if it or an assertion fails.
  const PipelineResult& run();
  /// Starts the job and returns at once, for endless input. Assertions are checked when it has been drained.
  const PipelineResult& start();

 private:
  void stop() noexcept;

  AssertionLedger assertions_;
  std::optional<PipelineResult> result_;
  /// The size of the graph that was last started.
  size_t transforms_started_ = 0;
  bool failure_was_thrown_ = false;
  int exceptions_before_ = std::uncaught_exceptions();
};

}  // namespace millrace
