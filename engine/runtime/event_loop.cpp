#include <millrace/engine/runtime/event_loop.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <sys/epoll.h>

#include <array>
#include <map>
#include <system_error>

namespace millrace {

namespace asio = boost::asio;

class EventLoop::Impl {
 public:
  void when_readable(int fd, uint64_t waiter, std::function<void()> handler) {
    // Asio would make the descriptor non-blocking, and standard input shares that flag with other processes. So Asio
    // waits for an epoll set of ours instead.
    if (!watched_.is_open()) {
      const int set = epoll_create1(EPOLL_CLOEXEC);
      if (set < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
      watched_.assign(set);
    }
    epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = fd}};
    if (epoll_ctl(watched_.native_handle(), EPOLL_CTL_MOD, fd, &event) != 0 &&
        epoll_ctl(watched_.native_handle(), EPOLL_CTL_ADD, fd, &event) != 0) {
      if (errno != EPERM) throw std::system_error(errno, std::generic_category(), "cannot wait for input");
      asio::post(io, std::move(handler));  // A regular file is always readable.
      return;
    }
    readers_[fd][waiter] = std::move(handler);
    await_readers();
  }

  asio::io_context io;
  asio::steady_timer alarm{io};

 private:
  void await_readers() {
    if (readers_.empty() || std::exchange(awaiting_, true)) return;
    watched_.async_wait(asio::posix::descriptor_base::wait_read, [this](const boost::system::error_code& /*error*/) {
      awaiting_ = false;
      std::array<epoll_event, 64> events{};
      const int count = epoll_wait(watched_.native_handle(), events.data(), events.size(), 0);
      for (int i = 0; i < count; ++i) {
        if (const auto ready = readers_.extract(int{events[i].data.fd})) {
          for (const auto& [waiter, handler] : ready.mapped()) handler();
        }
      }
      await_readers();
    });
  }

  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io.get_executor()};
  asio::posix::stream_descriptor watched_{io};
  std::map<int, std::map<uint64_t, std::function<void()>>> readers_;
  bool awaiting_ = false;
};

EventLoop::EventLoop() : impl_(std::make_shared<Impl>()) {}
EventLoop::~EventLoop() = default;

std::function<void()> EventLoop::make_waker(std::function<void()> handler) {
  return [loop = std::weak_ptr(impl_), handler = std::move(handler)] {
    if (const auto alive = loop.lock()) asio::post(alive->io, handler);
  };
}

void EventLoop::when_readable(int fd, uint64_t waiter, std::function<void()> handler) {
  impl_->when_readable(fd, waiter, std::move(handler));
}

void EventLoop::poll() { impl_->io.poll(); }

void EventLoop::sleep(std::optional<SteadyTime> deadline) {
  if (deadline) {
    impl_->alarm.expires_at(*deadline);
    impl_->alarm.async_wait([](const boost::system::error_code& /*error*/) {});
  }
  impl_->io.run_one();
  impl_->alarm.cancel();
  poll();
}

}  // namespace millrace
