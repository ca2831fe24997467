#include <millrace/engine/options/signal_trap.hpp>

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>

namespace millrace::detail {
namespace {

constexpr int kKillingRequest = 3;
/// timeout(1) and some shells send one request twice: to the process, and to its group.
constexpr std::chrono::milliseconds kEcho(100);

sem_t changed;
std::atomic<int> requests;
std::atomic<int> last_signal;
std::atomic<std::chrono::steady_clock::time_point> last_time;
std::atomic<bool> output_closed;
std::atomic<bool> drain;

void note_request(int number) {
  const auto now = std::chrono::steady_clock::now();
  const bool soon = now - last_time.exchange(now) < kEcho;
  if (last_signal.exchange(number) == number && soon) return;
  if (++requests < kKillingRequest) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// After SIGPIPE from another descriptor, and after SIGXFSZ, the write that raised it fails with an error of its own.
void on_signal(int number) {
  const int saved_errno = errno;
  if (number == SIGINT || number == SIGTERM) note_request(number);
  if (number == SIGUSR1) drain = true;
  pollfd output{.fd = STDOUT_FILENO};
  if (number == SIGPIPE && poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0) {
    output_closed = true;
  }
  SignalTrap::wake();
  errno = saved_errno;
}

}  // namespace

SignalTrap::SignalTrap() {
  sem_init(&changed, 0, 0);
  requests = 0;
  last_signal = 0;
  output_closed = false;
  drain = false;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
}

SignalTrap::~SignalTrap() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

SignalTrap::Caught SignalTrap::caught() { return {requests, last_signal, output_closed, drain}; }

void SignalTrap::wait() {
  while (sem_wait(&changed) != 0 && errno == EINTR) {
  }
}

void SignalTrap::wake() { sem_post(&changed); }

}  // namespace millrace::detail
