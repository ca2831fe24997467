#pragma once

// PushInput, Deliver and PipelineResult for a host that runs Boost.Asio. Nothing else of the interface includes Asio.

#include <millrace/engine/embed/deliver.hpp>
#include <millrace/engine/embed/push_input.hpp>
#include <millrace/engine/model/pipeline_result.hpp>

#include <boost/asio/append.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include <optional>
#include <utility>

namespace millrace {

namespace detail {

/// A function that any thread may call, once, to post `handler` to its executor. That has work until then.
template <class Handler>
auto resumer_of(Handler handler) {
  namespace asio = boost::asio;
  auto work = asio::make_work_guard(asio::get_associated_executor(handler));
  using Pending = std::pair<decltype(work), std::optional<Handler>>;
  return [pending = std::make_shared<Pending>(std::move(work), std::move(handler))](auto... results) {
    auto& [guard, waiting] = *pending;
    auto completion = asio::append(std::move(*waiting), std::move(results)...);
    waiting.reset();
    asio::post(guard.get_executor(), std::move(completion));
    guard.reset();
  };
}

}  // namespace detail

/// For Deliver::on().
template <class AsioExecutor>
Executor asio_executor(const AsioExecutor& executor) {
  return [executor](std::function<void()> task) { boost::asio::post(executor, std::move(task)); };
}

/// PushInput::push_async() of one value or a vector of them. It completes with void(std::exception_ptr).
template <class T, class Values, class Token>
auto async_push(const PushInput<T>& input, Values values, Ack ack, Token&& token) {
  const auto start = [input, ack](auto handler, const Values& pushed) {
    input.push_async(pushed, ack, detail::resumer_of(std::move(handler)));
  };
  return boost::asio::async_initiate<Token, void(std::exception_ptr)>(start, token, std::move(values));
}

/// Completes when the job has ended, with void(std::exception_ptr, JobState). The exception is why it failed.
template <class Token>
auto async_wait(const PipelineResult& job, Token&& token) {
  const auto start = [job](auto handler) {
    job.on_finish([resume = detail::resumer_of(std::move(handler))](JobState state, std::exception_ptr failure) {
      resume(std::move(failure), state);
    });
  };
  return boost::asio::async_initiate<Token, void(std::exception_ptr, JobState)>(start, token);
}

}  // namespace millrace
