#include <millrace/engine/base/error.hpp>
#include <millrace/engine/portable/child_process.hpp>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <system_error>

namespace millrace::portable {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

}  // namespace

int start_child(const ChildCommand& command) {
  constexpr int kCannotRun = 127;
  std::vector<char*> words = pointers_to(command.words);
  words.push_back(nullptr);
  std::vector<char*> variables = pointers_to(command.variables);
  for (char** old = environ; *old != nullptr; ++old) {
    const std::string_view name(*old, std::strcspn(*old, "=") + 1);
    const auto replaces = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::none_of(command.variables.begin(), command.variables.end(), replaces)) variables.push_back(*old);
  }
  variables.push_back(nullptr);

  const pid_t parent = ::getpid();
  const int child = checked(::fork(), "start " + command.words[0]);
  if (child != 0) return child;

  // Only what is safe in a signal handler from here on.
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(kCannotRun);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::dup2(command.output, STDOUT_FILENO);
  ::dup2(command.errors, STDERR_FILENO);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const int descriptor : command.inherited) ::fcntl(descriptor, F_SETFD, 0);
  ::execvpe(words[0], words.data(), variables.data());
  for (const char* piece :
       std::initializer_list<const char*>{"cannot run ", words[0], ": ", ::strerrordesc_np(errno), "\n"}) {
    if (::write(STDERR_FILENO, piece, std::strlen(piece)) < 0) break;
  }
  ::_exit(kCannotRun);
}

int checked(long result, const std::string& action) {
  if (result < 0) throw Error("cannot " + action + ": " + std::generic_category().message(errno));
  return static_cast<int>(result);
}

std::string last_line(std::string_view output) {
  constexpr std::string_view kBlank = " \t\r\n";
  output = output.substr(0, output.find_last_not_of(kBlank) + 1);
  output.remove_prefix(output.rfind('\n') + 1);
  return std::string(output.substr(std::min(output.find_first_not_of(kBlank), output.size())));
}

}  // namespace millrace::portable
