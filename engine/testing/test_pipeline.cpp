#include <millrace/engine/testing/test_pipeline.hpp>

#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace millrace {

namespace {

PipelineOptions the_hard_way(PipelineOptions options, const std::string& scratch) {
  if (options.threads == 0) options.threads = 3;
  if (options.experiments.empty()) options.experiments = {"force_coders", "restore_state", "batch_size=3"};
  if (options.checkpoint_dir.empty()) {
    options.checkpoint_dir = scratch;
    options.experiments.emplace_back("scratch_directory");
  }
  return options;
}

}  // namespace

detail::ScratchFolder::ScratchFolder() : path_(std::filesystem::temp_directory_path() / "millrace-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw Error("cannot make the folder " + path_ + ": " + std::generic_category().message(errno));
  }
}

detail::ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

TestPipeline::TestPipeline(PipelineOptions options) : Pipeline(the_hard_way(std::move(options), scratch_path())) {
  begin().builder().assertions = &assertions_;
}

TestPipeline::~TestPipeline() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  stop();
  if (failure_was_thrown_ || std::uncaught_exceptions() > exceptions_before_) return;
  std::string why = "the pipeline was never run";
  if (result_) {
    why = graph().transforms.size() > transforms_started_ ? "the pipeline grew after it was run"
                                                          : "the job was cancelled before its input ended";
    try {
      result_->wait_until_finish();
      assertions_.read(result_->metrics());
    } catch (const std::exception& error) {
      why = std::string("the job failed (") + error.what() + ")";
    }
  }
  assertions_.require_all_passed(why);
}

void TestPipeline::stop() noexcept {
  if (!result_) return;
  result_->cancel();
  try {
    result_->wait_until_finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the result keeps the failure.
  }
}

const PipelineResult& TestPipeline::start() {
  stop();
  assertions_.reset();
  failure_was_thrown_ = false;
  transforms_started_ = graph().transforms.size();
  return result_.emplace(Pipeline::run());
}

const PipelineResult& TestPipeline::run() {
  try {
    const PipelineResult& result = start();
    result.wait_until_finish();
    assertions_.read(result.metrics());
    assertions_.require_all_passed("the job ended early");
    return result;
  } catch (...) {
    failure_was_thrown_ = true;
    throw;
  }
}

}  // namespace millrace
