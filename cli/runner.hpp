#pragma once

#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/options/program.hpp>
#include <millrace/engine/sql/session.hpp>

#include "arguments.hpp"
#include "display.hpp"

namespace millrace::cli {

/// Runs scripts one after another in one session.
class Runner {
 public:
  explicit Runner(Arguments arguments);

  /// Runs the statements in turn, up to the first that fails or is interrupted. Returns the exit code, having reported
  /// any error.
  int run(const std::string& text, const std::string& origin);
  /// The one that interrupted the last job, or 0.
  int last_signal() const { return last_signal_; }

 private:
  /// One pipeline, of one query or of some endless INSERTs.
  struct Job {
    explicit Job(const PipelineOptions& options) : pipeline(options) {}

    Pipeline pipeline;
    /// The statement after its last.
    size_t end = 0;
    bool prints = false;
    std::shared_ptr<Display> display;
  };

  int run_script(const std::string& text, const std::string& origin);
  void print(const sql::Query& query, const sql::Result& result, Job& job);
  detail::Ending run_job(const Job& job, bool is_last);
  void watch(const Job& job, const PipelineResult& running);

  Arguments arguments_;
  Screen screen_;
  Logger logger_;
  sql::Session session_;
  int last_signal_ = 0;
};

}  // namespace millrace::cli
