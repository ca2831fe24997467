#include <millrace/engine/portable/loopback_process.hpp>

#include <arpa/inet.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <future>

namespace millrace::portable {
namespace {

#ifdef __aarch64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#endif

/// For the calling thread and what it starts. Returns the descriptor on which their calls arrive.
int install_filter() {
  std::array<sock_filter, 8> program{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bind, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_listen, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
  }};
  const sock_fprog filter{.len = program.size(), .filter = program.data()};
  const auto install = [&](unsigned long flags) {
    return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &filter);
  };
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  // From Linux 5.19, a signal need not make the child repeat a call that has been made for it.
  const long listener = install(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
  return checked(listener >= 0 ? listener : install(0), "install a seccomp filter");
}

int process_of(uint32_t thread) {
  std::ifstream status("/proc/" + std::to_string(thread) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Tgid:")) return std::stoi(line.substr(5));
  }
  return -1;
}

int socket_option(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(socket, level, name, &value, &size);
  return value;
}

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

/// Returns false if the address is neither loopback nor "any".
bool make_loopback(in_addr_t& address) {
  if (address == htonl(INADDR_ANY)) address = htonl(INADDR_LOOPBACK);
  return ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool make_loopback(in6_addr& address, int socket) {
  if (IN6_IS_ADDR_UNSPECIFIED(&address)) {
    const bool takes_v4 = socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY) == 0;
    ::inet_pton(AF_INET6, takes_v4 ? "::ffff:127.0.0.1" : "::1", &address);
  }
  return IN6_IS_ADDR_V4MAPPED(&address) ? make_loopback(address.s6_addr32[3]) : IN6_IS_ADDR_LOOPBACK(&address);
}

/// Returns an errno, or 0.
int bind_to_loopback(int socket, int family, Address address) {
  if (!(family == AF_INET ? make_loopback(address.v4.sin_addr.s_addr) : make_loopback(address.v6.sin6_addr, socket))) {
    return EACCES;
  }
  return ::bind(socket, &address.any, family == AF_INET ? sizeof address.v4 : sizeof address.v6) == 0 ? 0 : errno;
}

/// Returns the call's errno or 0, or nothing if the kernel is to carry it out. Throws an errno of its own.
std::optional<int> act_on(const seccomp_notif& call, int listener) {
  const auto need = [](long result) {
    if (result < 0) throw std::system_error(errno, std::generic_category());
    return static_cast<int>(result);
  };
  const Descriptor process(need(::syscall(SYS_pidfd_open, process_of(call.pid), 0)));
  const Descriptor socket(need(::syscall(SYS_pidfd_getfd, process.get(), call.data.args[0], 0)));
  // The id could have passed to another process.
  need(::ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id));
  const int family = socket_option(socket.get(), SOL_SOCKET, SO_DOMAIN);
  if ((family != AF_INET && family != AF_INET6) || socket_option(socket.get(), SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
    return std::nullopt;
  }
  Address address{.v6 = {}};
  if (call.data.nr == SYS_listen) {
    // A socket that is not bound would get any address.
    socklen_t size = sizeof address;
    need(::getsockname(socket.get(), &address.any, &size));
    const int error = address.v4.sin_port == 0 ? bind_to_loopback(socket.get(), family, address) : 0;
    return error == 0 ? std::nullopt : std::optional(error);
  }
  const iovec here{&address, std::min<size_t>(static_cast<socklen_t>(call.data.args[2]), sizeof address)};
  const iovec there{reinterpret_cast<void*>(call.data.args[1]), here.iov_len};  // NOLINT(performance-no-int-to-ptr)
  need(::process_vm_readv(static_cast<pid_t>(call.pid), &here, 1, &there, 1, 0));
  return bind_to_loopback(socket.get(), family, address);
}

}  // namespace

LoopbackProcess::LoopbackProcess(const ChildCommand& command) {
  std::promise<void> promise;
  std::future<void> started = promise.get_future();
  parent_ = std::jthread([this, &command, promise = std::move(promise)]() mutable {
    try {
      listener_.emplace(install_filter());
      child_ = start_child(command);
    } catch (...) {
      return promise.set_exception(std::current_exception());
    }
    promise.set_value();
    // The child is not reaped, so that its id cannot be another's when it is killed.
    siginfo_t ending{};
    while (::waitid(P_PID, child_, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    has_ended_ = true;
  });
  started.get();
  supervisor_ = std::jthread([this](const std::stop_token& stop) { supervise(stop); });
}

LoopbackProcess::~LoopbackProcess() {
  ::kill(child_, SIGKILL);
  ::kill(-child_, SIGKILL);
  parent_.join();
  ::waitpid(child_, nullptr, 0);
}

void LoopbackProcess::supervise(const std::stop_token& stop) {
  constexpr int kCheckStopMillis = 100;
  pollfd listener{.fd = listener_->get(), .events = POLLIN};
  while (!stop.stop_requested() && (listener.revents & POLLHUP) == 0) {
    seccomp_notif call{};
    if (::poll(&listener, 1, kCheckStopMillis) <= 0 || (listener.revents & POLLIN) == 0) continue;
    if (::ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    seccomp_notif_resp answer{.id = call.id};
    try {
      const std::optional<int> error = act_on(call, listener.fd);
      answer.error = -error.value_or(0);
      if (!error) answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    } catch (const std::system_error& error) {
      const int cause = error.code().value();
      if (cause == EPERM || cause == ENOSYS) obstacle_ = cause;
      answer.error = -cause;
    }
    ::ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

}  // namespace millrace::portable
