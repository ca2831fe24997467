#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/monitor/graph_export.hpp>
#include <millrace/engine/monitor/status_line.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/options/program.hpp>
#include <millrace/engine/options/signal_trap.hpp>

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cwchar>
#include <system_error>
#include <thread>

namespace millrace::detail {
namespace {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kMisused = 2;
constexpr int kSignalled = 128;

void report(std::string_view message) {
  std::fputs(fmt::format("{}: {}\n", program_name(), printable(message)).c_str(), stderr);
}

/// Turns what the trap catches into stop(), drain() and cancel(), until asked to stop.
void relay_signals(const std::stop_token& stop, const PipelineResult& job, bool endless, Logger& logger) {
  const std::stop_callback on_stop(stop, SignalTrap::wake);
  bool stopping = false;
  bool draining = false;
  for (SignalTrap::wait(); !stop.stop_requested(); SignalTrap::wait()) {
    const SignalTrap::Caught caught = SignalTrap::caught();
    if (caught.output_closed) return job.cancel();
    if (caught.requests > 1) {
      job.cancel();
      return logger.write(LogLevel::info, {}, "cancelling: unfinished output is discarded");
    }
    if (caught.drain && endless && !std::exchange(draining, true)) {
      job.drain();
      logger.write(LogLevel::info, {}, "draining: open windows are closed and written");
    }
    if (caught.requests == 1 && !std::exchange(stopping, true)) {
      job.stop();
      logger.write(LogLevel::info, {}, endless ? "stopping; interrupt again to cancel" : "stopping");
    }
  }
}

/// A stream gets its orientation when it is first written to, be it by printf or by std::cout.
bool program_prints_on_terminal() { return isatty(STDOUT_FILENO) != 0 && std::fwide(stdout, 0) != 0; }

void wait_in_view(const PipelineResult& job, monitor::Screen& screen, const Logger& logger) {
  monitor::StatusLine line(screen, job, logger);
  while (line.is_shown() && job.wait_until_finish(monitor::StatusLine::kRefreshEvery) == JobState::running &&
         !program_prints_on_terminal()) {
    line.update();
  }
  // In the middle of one of the program's writes, this would erase a part of it.
  flockfile(stdout);
  line.erase();
  funlockfile(stdout);
  job.wait_until_finish();
  line.summarise();
}

int run_program(std::span<const char* const> arguments, FunctionRef<void(OptionSet&)> declare,
                FunctionRef<void(Pipeline&)> build, const WhenDone& when_done) {
  if (const std::optional<int> code = boot_worker(arguments)) return *code;
  PipelineOptions options;
  OptionSet flags(options);
  declare(flags);
  if (flags.parse(arguments) == OptionSet::Request::help) {
    std::fputs(flags.help().c_str(), stdout);
    return kDone;
  }
  monitor::Screen screen;
  options.log_sink = screen.log_sink();
  // What the program logs outside the job obeys --logLevel too.
  Logger logger(options.log_level, options.log_sink);
  const UserContext context{.logger = &logger};
  const UserScope scope(context);
  Pipeline pipeline(options);
  build(pipeline);
  if (options.print_graph) {
    std::fputs(export_graph(pipeline.graph(), *options.print_graph).c_str(), stdout);
    return kDone;
  }
  std::optional<PipelineResult> job;
  const Ending ending = supervise([&] { return job.emplace(pipeline.run()); }, !pipeline.graph().is_bounded(), logger,
                                  [&](const PipelineResult& running) { wait_in_view(running, screen, logger); });
  if (when_done && job->state() == JobState::done) when_done(*job);
  return ending.code;
}

}  // namespace

Ending supervise(FunctionRef<PipelineResult()> start, bool is_endless, Logger& logger,
                 FunctionRef<void(const PipelineResult&)> wait) {
  const SignalTrap trap;
  const PipelineResult job = start();
  try {
    const std::jthread relay(relay_signals, job, is_endless, std::ref(logger));
    wait(job);
  } catch (...) {
    if (!SignalTrap::caught().output_closed) throw;
  }
  const SignalTrap::Caught caught = SignalTrap::caught();
  const int signal = caught.output_closed ? SIGPIPE : caught.signal;
  if (job.state() == JobState::done) return {kDone, signal};
  if (job.state() == JobState::stopped) {
    logger.write(LogLevel::info, {}, "stopped at a checkpoint; the same command carries on from there");
    if (is_endless) return {kDone, signal};
  }
  return {kSignalled + signal, signal};
}

int run_main(int argc, const char* const* argv, FunctionRef<void(OptionSet&)> declare,
             FunctionRef<void(Pipeline&)> build, const WhenDone& when_done) {
  return report_errors(
      [&] { return run_program(std::span(argv, argc).subspan(argc > 0 ? 1 : 0), declare, build, when_done); });
}

int report_errors(FunctionRef<int()> program) {
  try {
    const int code = program();
    if (code == kDone && std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write standard output");
    }
    return code;
  } catch (const OptionError& error) {
    report(fmt::format("{} (see --help)", error.what()));
    return kMisused;
  } catch (const std::exception& error) {
    report(error.what());
  } catch (...) {
    report("an exception that is not a std::exception was thrown");
  }
  return kFailed;
}

}  // namespace millrace::detail
