#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/options/option_set.hpp>

#include <functional>

namespace millrace {

/// Called once the job is done, to read its metrics. Not called if it failed or was cancelled.
using WhenDone = std::function<void(const PipelineResult&)>;

namespace detail {
int run_main(int argc, const char* const* argv, FunctionRef<void(OptionSet&)> declare,
             FunctionRef<void(Pipeline&)> build, const WhenDone& when_done);
}

/// A program's main(): reads the flags into `Options`, calls build(pipeline, options), runs the job and waits for it.
/// The options outlive the job. An error goes to stderr as one line.
///
/// While the job runs, SIGINT and SIGTERM are handled: the first drains an endless job and cancels a finite one, the
/// second cancels, the third kills. So a process calls this from one thread at a time.
///
/// Returns 0 when done, 1 on failure, 2 for a wrong option, and 128 plus the signal's number when cancelled.
template <class Options, std::invocable<Pipeline&, const Options&> Build>
int main(int argc, const char* const* argv, Build build, const WhenDone& when_done = {}) {
  Options options{};
  return detail::run_main(
      argc, argv, [&](OptionSet& flags) { flags.add(options); },
      [&](Pipeline& pipeline) { build(pipeline, std::as_const(options)); }, when_done);
}

/// The same for a program without options of its own.
template <std::invocable<Pipeline&> Build>
int main(int argc, const char* const* argv, Build build, const WhenDone& when_done = {}) {
  return detail::run_main(
      argc, argv, [](OptionSet& /*flags*/) {}, [&](Pipeline& pipeline) { build(pipeline); }, when_done);
}

}  // namespace millrace
