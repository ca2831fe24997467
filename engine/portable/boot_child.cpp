#include <millrace/engine/portable/boot.hpp>
#include <millrace/engine/portable/boot_child.hpp>
#include <millrace/engine/portable/child_process.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

namespace millrace::portable {
namespace {

constexpr int kCheckParentMillis = 250;

/// Appends what the pipe has. Returns false at its end.
bool read_some(int pipe, std::string& text) {
  std::array<char, 4096> block{};
  const ssize_t count = ::read(pipe, block.data(), block.size());
  if (count > 0) text.append(block.data(), count);
  return count > 0 || (count < 0 && errno == EINTR);
}

/// Passes on the child's stderr, and keeps the end of it.
bool relay(int pipe, std::string& tail) {
  constexpr size_t kKept = 4096;
  std::string text;
  const bool is_open = read_some(pipe, text);
  std::fwrite(text.data(), 1, text.size(), stderr);
  tail += text;
  if (tail.size() > kKept) tail.erase(0, tail.size() - kKept);
  return is_open;
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return std::string("was ended by the signal \"") + ::strsignal(WTERMSIG(status)) + '"';
  return "ended with code " + std::to_string(WEXITSTATUS(status));
}

}  // namespace

ChildEnding run_child(const FetchedProgram& fetched, const WorkerAddress& address, int parent) {
  const int launch = checked(::memfd_create("launch", MFD_CLOEXEC), "make a file in memory");
  if (::write(launch, fetched.launch.data(), fetched.launch.size()) != std::ssize(fetched.launch)) {
    checked(-1, "write a file in memory");
  }
  std::array<int, 2> report_pipe{};
  std::array<int, 2> error_pipe{};
  checked(::pipe2(report_pipe.data(), O_CLOEXEC), "make a pipe");
  checked(::pipe2(error_pipe.data(), O_CLOEXEC), "make a pipe");

  ChildCommand command{.errors = error_pipe[1], .inherited = {launch, report_pipe[1]}};
  if (!fetched.loader.empty()) command.words = {fetched.loader, "--library-path", fetched.library_path};
  command.words.push_back(fetched.program);
  command.words.insert(command.words.end(), std::stoul(fetched.launch), "-");
  command.variables = {std::string(kWorkerVariable) + '=' + std::to_string(launch) + '\n' +
                       std::to_string(report_pipe[1]) + '\n' + address.id + '\n' + address.control_endpoint + '\n' +
                       address.logging_endpoint};
  const int child = start_child(command);
  for (const int given : {launch, report_pipe[1], error_pipe[1]}) ::close(given);

  std::string report;
  std::string errors;
  std::array<pollfd, 2> pipes{{{.fd = error_pipe[0], .events = POLLIN}, {.fd = report_pipe[0], .events = POLLIN}}};
  while (::getppid() == parent) {
    if (::poll(pipes.data(), pipes.size(), kCheckParentMillis) <= 0) continue;
    if (pipes[0].revents != 0 && !relay(pipes[0].fd, errors)) pipes[0].fd = -1;
    if (pipes[1].revents != 0 && !read_some(pipes[1].fd, report)) break;
  }
  // A child that is exiting keeps its own status.
  ::kill(-child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (::getppid() != parent) return {.has_served = true};
  while (pipes[0].fd >= 0 && ::poll(pipes.data(), 1, 0) > 0 && relay(pipes[0].fd, errors)) {
  }

  const bool has_served = report.starts_with(kServing);
  if (has_served) report.erase(0, 1);
  if (report.starts_with(kEnded)) return {has_served, report.substr(1)};
  const std::string said = last_line(errors);
  return {has_served, "on a worker, the program " + describe_exit(status) +
                          (has_served ? "" : " before it ran this pipeline") + (said.empty() ? "" : ": " + said)};
}

}  // namespace millrace::portable
