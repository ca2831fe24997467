#include <millrace/engine/embed/asio.hpp>

#include "host.hpp"

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/io_context.hpp>
#include <doctest/doctest.h>

#include <thread>

namespace asio = boost::asio;

TEST_CASE("results, acknowledgements and the end all come on the host's executor, which has work until then") {
  asio::io_context io;
  const std::thread::id own = std::this_thread::get_id();
  const auto here = [&](auto handler) { return asio::bind_executor(io, handler); };
  const mr::PushInput<int64_t> input;
  host::Numbers got;
  mr::Pipeline p(host::durable());
  p | input | mr::Deliver([&](int64_t n) {
                got.push_back(std::this_thread::get_id() == own ? n : -1);
              }).on(mr::asio_executor(io.get_executor()));
  const mr::PipelineResult job = p.run();

  std::vector<std::string> events;
  const auto note = [&](const char* event, const std::exception_ptr& error) {
    CHECK(std::this_thread::get_id() == own);
    events.push_back(event + std::string(error ? " failed" : ""));
  };
  mr::async_push(input, host::numbers(0, 10'000), mr::Ack::durable, here([&](const std::exception_ptr& error) {
                   note("push", error);
                   job.drain();
                 }));
  mr::async_wait(job, here([&](const std::exception_ptr& error, mr::JobState state) {
                   note(state == mr::JobState::done ? "done" : "ended", error);
                   mr::async_push(input, int64_t{1}, mr::Ack::queued,
                                  here([&](const std::exception_ptr& refusal) { note("push", refusal); }));
                 }));
  io.run();
  CHECK(events == std::vector<std::string>{"push", "done", "push failed"});
  CHECK(got == host::numbers(0, 10'000));
}
