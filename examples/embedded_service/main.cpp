// A shop's HTTP service with two pipelines inside it. One keeps every order that the service has said yes to, and adds
// up each product's sales. The other counts requests, and may miss some. SIGTERM or Ctrl-C drains both.
//
//   ./run embedded_service --port=8080
//   curl -d '{"id": 1, "product": "tea", "cents": 450}' 127.0.0.1:8080/orders
//   curl 127.0.0.1:8080/stats

#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/engine/embed/asio.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/option_set.hpp>

#include "web.hpp"

#include <boost/asio/signal_set.hpp>

#include <map>

namespace asio = boost::asio;
using namespace std::chrono_literals;

struct Options {
  uint16_t port = 8080;
  std::string output_file = "orders/order";

  void describe(mr::Help& help) const {
    help.summary("Takes orders with POST /orders, and tells of sales and requests with GET /stats.");
    help(port, "On 127.0.0.1; 0 takes any that is free");
    help(output_file, "Where orders are kept, as JSON Lines").placeholder("PREFIX");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (port, output_file))

struct Order {
  int64_t id = 0;
  std::string product;
  int32_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, product, cents))

using Total = mr::KV<std::string, int64_t>;

// The service's own logger.
void say(std::string_view who, std::string_view message) { fmt::print(stderr, "[{}] {}\n", who, message); }

mr::LogSink log_as(const char* who) {
  return [who](const mr::LogRecord& record) { say(who, record.message); };
}

// All of it runs on the one thread of the io_context, so it needs no lock.
class Shop {
 public:
  Shop(asio::io_context& io, const Options& options, const mr::PipelineOptions& settings)
      : executor_(mr::asio_executor(io.get_executor())),
        acceptor_(io, {asio::ip::address_v4::loopback(), options.port}),
        signals_(io, SIGINT, SIGTERM),
        jobs_{keep_orders(settings, options.output_file), count_requests()} {
    for (const mr::PipelineResult& job : jobs_) asio::co_spawn(io, watch(job), asio::detached);
    asio::co_spawn(io, web::serve(acceptor_, std::bind_front(&Shop::handle, this)), asio::detached);
    signals_.async_wait([this](auto... /*why*/) { shut_down(); });
    say("shop", fmt::format("listening on port {}", acceptor_.local_endpoint().port()));
  }

  bool has_failed() const { return has_failed_; }

 private:
  // It writes files, so it takes checkpoints.
  mr::PipelineResult keep_orders(mr::PipelineOptions settings, const std::string& prefix) {
    settings.log_sink = log_as("orders");
    mr::Pipeline p(settings);
    auto orders = p | orders_;
    orders | mr::JsonIO::write(prefix).with_suffix(".jsonl");
    orders | mr::Map([](const Order& order) { return Total{order.product, order.cents}; }) |
        mr::WindowInto(mr::GlobalWindows())
            .triggering(mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(1)))
            .accumulating_fired_panes() |
        mr::Sum::per_key() | mr::Deliver([this](const Total& sales) { cents_[sales.key] = sales.value; }).on(executor_);
    return p.run();
  }

  mr::PipelineResult count_requests() {
    mr::Pipeline p({.threads = 1, .job_name = "requests", .log_sink = log_as("requests")});
    p | requests_ | mr::WithArrivalTime() | mr::WindowInto(mr::FixedWindows::of(1s)) | mr::Count::per_element() |
        mr::Deliver([this](const Total& count) { answered_[count.key] += count.value; }).on(executor_);
    return p.run();
  }

  asio::awaitable<web::Reply> handle(const web::Request& request) {
    web::Reply reply{404, "There are POST /orders and GET /stats.\n"};
    try {
      if (request.method() == web::http::verb::get && request.target() == "/stats") reply = {200, stats()};
      if (request.method() == web::http::verb::post && request.target() == "/orders") {
        const auto order = mr::parse_json<Order>(request.body());
        co_await mr::async_push(orders_, order, mr::Ack::durable, asio::use_awaitable);
        reply = {201, "The order is safe.\n"};
      }
    } catch (const mr::BadRecord& error) {
      reply = {400, fmt::format("{}\n", error.what())};
    } catch (const mr::PushError& error) {
      say("shop", error.what());
      reply = {503, "The order may not have been taken.\n"};
    }
    count(reply);
    co_return reply;
  }

  // No request should wait or fail for the sake of being counted.
  void count(const web::Reply& reply) {
    try {
      if (!requests_.try_push(std::to_string(reply.status))) say("shop", "a request was not counted");
    } catch (const mr::PushError& error) {
      say("shop", error.what());
    }
  }

  std::string stats() const {
    std::string text;
    for (const auto& [product, cents] : cents_) text += fmt::format("sold {} cents of {}\n", cents, product);
    for (const auto& [status, times] : answered_) text += fmt::format("answered {} times with {}\n", times, status);
    return text;
  }

  asio::awaitable<void> watch(mr::PipelineResult job) {
    try {
      co_await mr::async_wait(job, asio::use_awaitable);
    } catch (const std::exception& error) {
      say("shop", error.what());
      has_failed_ = true;
    }
    shut_down();
  }

  // io_context::run() returns once the jobs have ended and the last reply is out.
  void shut_down() {
    acceptor_.close();
    signals_.cancel();
    for (const mr::PipelineResult& job : jobs_) job.drain();
  }

  mr::Executor executor_;
  asio::ip::tcp::acceptor acceptor_;
  asio::signal_set signals_;
  mr::PushInput<Order> orders_;
  mr::PushInput<std::string> requests_;
  std::map<std::string, int64_t> cents_;
  std::map<std::string, int64_t> answered_;
  bool has_failed_ = false;
  std::vector<mr::PipelineResult> jobs_;
};

int main(int argc, char** argv) try {
  // An order waits for the next checkpoint.
  mr::PipelineOptions settings{.checkpoint_interval = 20ms};
  Options options;
  mr::OptionSet flags(settings);
  flags.add(options);
  if (flags.parse({argv + 1, argv + argc}) == mr::OptionSet::Request::help) {
    fmt::print("{}", flags.help());
    return 0;
  }
  asio::io_context io;
  Shop shop(io, options, settings);
  io.run();
  return shop.has_failed() ? 1 : 0;
} catch (const std::exception& error) {
  say("shop", error.what());
  return 1;
}
