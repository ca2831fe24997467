#include <millrace/engine/monitor/dashboard.hpp>
#include <millrace/engine/monitor/graph_export.hpp>
#include <millrace/engine/monitor/http_server.hpp>
#include <millrace/engine/monitor/page.hpp>
#include <millrace/engine/monitor/report.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace millrace::monitor {

namespace {

using Response = HttpServer::Response;

constexpr std::chrono::seconds kLookEvery(1);
constexpr Duration kPatience(250);
/// Rates and shares are over this many looks, and plots over this many.
constexpr size_t kLooksAveraged = 10;
constexpr size_t kLooksPlotted = 300;
/// A job that has been in one step for this long is not healthy.
constexpr Seconds kUnhealthyStall(30);

std::string_view content_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

/// A job, a thread that looks at it every second, and a server that tells what that thread has seen. So no request can
/// delay the job, and a job that is stuck delays no request.
class WatchedJob final : public Job {
 public:
  WatchedJob(const Graph& graph, const PipelineOptions& options)
      : name_(options.job_name),
        outline_(graph),
        dot_(export_graph(graph, GraphFormat::dot)),
        mermaid_(export_graph(graph, GraphFormat::mermaid)),
        server_(std::in_place, *options.ui) {
    Logger(options.log_level, options.log_sink)
        .write(LogLevel::info, {},
               "the dashboard is at " + server_->url() +
                   (server_->is_loopback()
                        ? ""
                        : " (without a password: whoever can reach it sees names and rejected records)"));
    job_ = start_embedded_job(graph, options);
    recent_.push_back(job_->status(Duration()));
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
    server_->serve([this](std::string_view path) { return respond(path); });
  }
  ~WatchedJob() override { server_.reset(); }

  JobState state() const override { return job_->state(); }
  JobState wait(std::optional<Duration> timeout) override { return job_->wait(timeout); }
  void on_finish(const FinishHandler& handler) override { job_->on_finish(handler); }
  void cancel() override { job_->cancel(); }
  void drain() override { job_->drain(); }
  void stop() override { job_->stop(); }
  MetricResults metrics() const override { return job_->metrics(); }
  RejectCounts rejects() const override { return job_->rejects(); }
  std::shared_ptr<const JobStatus> status(Duration patience) const override { return job_->status(patience); }
  std::string dashboard_url() const override { return server_->url(); }

 private:
  void watch(const std::stop_token& stop) {
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex_);
    while (recent_.back()->state == JobState::running) {
      if (alarm.wait_for(lock, stop, kLookEvery, [&] { return stop.stop_requested(); })) return;
      lock.unlock();
      const std::shared_ptr<const JobStatus> status = job_->status(kPatience);
      lock.lock();
      remember(status);
    }
  }

  void remember(const std::shared_ptr<const JobStatus>& status) {
    const Interval second{*recent_.back(), *status};
    const Totals before(second.earlier);
    const Totals after(second.later);
    history_.push_back(
        {.elapsed = status->elapsed,
         .records_per_second = second.per_second(static_cast<double>(after.records_read - before.records_read)),
         .busy = second.share(after.busy - before.busy),
         .totals = after,
         .resident_bytes = status->resident_bytes});
    if (history_.size() > kLooksPlotted) history_.pop_front();
    recent_.push_back(status);
    if (recent_.size() > kLooksAveraged + 1) recent_.pop_front();
  }

  Response respond(std::string_view path) {
    if (path == "/status.json") return {.content_type = "application/json", .body = report(as_json)};
    if (path == "/metrics")
      return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = report(as_metrics)};
    if (path == "/healthz") return health();
    if (path == "/graph.dot") return {.body = dot_};
    if (path == "/graph.mmd") return {.body = mermaid_};
    const std::string_view name = path == "/" ? "index.html" : path.substr(path.starts_with('/') ? 1 : 0);
    if (const auto file = page_file(name)) return {.content_type = content_type_of(name), .body = std::string(*file)};
    return {.status = 404, .body = "There is no such page. Try /, /metrics, /healthz or /status.json.\n"};
  }

  std::string report(std::string (*write)(const Report&)) {
    const MetricResults metrics = job_->metrics();
    const std::lock_guard lock(mutex_);
    return write({name_, outline_, {*recent_.front(), *recent_.back()}, metrics, history_});
  }

  Response health() {
    const JobState state = job_->state();
    if (state != JobState::running)
      return {.status = state == JobState::done ? 200U : 503U, .body = name_of(state) + std::string("\n")};
    const std::lock_guard lock(mutex_);
    const JobStatus& status = *recent_.back();
    if (!status.stall || status.stall->duration < kUnhealthyStall) return {.body = "running\n"};
    return {.status = 503, .body = explain_standstill(outline_, status)->headline + '\n'};
  }

  const std::string name_;
  const Outline outline_;
  const std::string dot_;
  const std::string mermaid_;
  /// It listens before the job starts, and stops before anything else does.
  std::optional<HttpServer> server_;
  std::shared_ptr<Job> job_;

  std::mutex mutex_;
  std::deque<std::shared_ptr<const JobStatus>> recent_;
  std::deque<Point> history_;
  std::jthread watcher_;
};

}  // namespace

std::shared_ptr<Job> start_watched_job(const Graph& graph, const PipelineOptions& options) {
  if (!options.ui) return start_embedded_job(graph, options);
  return std::make_shared<WatchedJob>(graph, options);
}

}  // namespace millrace::monitor
