#pragma once

#include <array>
#include <csignal>

namespace millrace::detail {

/// Catches the signals that would end the process with a job's files half written, for as long as it lives. There is at
/// most one in a process. supervise() makes one for each job.
class SignalTrap {
 public:
  SignalTrap();
  SignalTrap(const SignalTrap&) = delete;
  SignalTrap& operator=(const SignalTrap&) = delete;
  ~SignalTrap();

  struct Caught {
    /// How often SIGINT and SIGTERM have asked the job to stop. The third request kills the process.
    int requests = 0;
    /// The signal of the latest request.
    int signal = 0;
    /// Something wrote to standard output after its reader had gone.
    bool output_closed = false;
    /// SIGUSR1 has asked the job to drain.
    bool drain = false;
  };
  static Caught caught();

  /// Blocks until caught() has changed or wake() is called.
  static void wait();
  static void wake();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGPIPE, SIGXFSZ, SIGUSR1};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace millrace::detail
