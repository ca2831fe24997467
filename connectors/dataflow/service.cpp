#include <millrace/connectors/cloud/credentials.hpp>
#include <millrace/connectors/dataflow/metrics.hpp>
#include <millrace/connectors/dataflow/service.hpp>
#include <millrace/engine/base/wording.hpp>

#include <utility>

namespace millrace::dataflow {
namespace {

using cloud::Document;

constexpr http::BackoffPolicy kBackoff{.attempts = 6};

std::string parameter(std::string_view name, const std::string& value) {
  return value.empty() ? "" : fmt::format("&{}={}", name, http::escape(value));
}

LogLevel level_of(std::string_view importance) {
  if (importance == "JOB_MESSAGE_ERROR") return LogLevel::error;
  return importance == "JOB_MESSAGE_WARNING" ? LogLevel::warn : LogLevel::info;
}

}  // namespace

Service::Service(const Settings& settings)
    : endpoint_(settings.endpoint),
      jobs_url_(fmt::format("{}/v1b3/projects/{}/locations/{}/jobs", endpoint_, settings.project, settings.region)) {}

Document Service::call(const char* method, const std::string& path, std::string_view body) {
  http::Request request{.method = method, .url = jobs_url_ + path, .body = body};
  if (!body.empty()) request.headers.push_back({"Content-Type", "application/json"});
  const http::Response answer = credentials_.send(request, [this](const http::Request& authorized) {
    return http::send_with_retries(client_, authorized, kBackoff);
  });
  Document json = Document::from_json(answer.body);
  if (answer.ok() && !json.empty()) return json;
  // A network's own login page answers like this.
  if (answer.ok()) throw ServiceError(endpoint_ + " does not answer as Dataflow does", answer.status, true);

  std::string cause = cloud::describe_failure(answer, json.empty() ? answer.body : json["error"]["message"].text());
  if (answer.status == 401 || answer.status == 403) cause += "; " + credentials_.describe();
  const std::string what = answer.status == 0 || answer.is_transient() ? "cannot reach Dataflow at " + endpoint_
                           : answer.status == 401                      ? "Dataflow refuses the credentials"
                                                                       : "Dataflow refuses the request";
  throw ServiceError(fmt::format("{} ({})", what, cause), answer.status, answer.is_transient());
}

Document Service::post(const Submission& submission) {
  try {
    return call("POST", "", submission.description);
  } catch (const ServiceError& error) {
    // The job in the way may be this one, if an earlier answer was lost.
    const std::optional<Document> job = error.status() == 409 ? newest_job_named(submission.name) : std::nullopt;
    if (!job || (*job)["clientRequestId"].empty()) throw;
    return *job;
  }
}

void Service::create(const Submission& submission) {
  const Document job = post(submission);
  if (job["id"].text().empty()) throw Error(endpoint_ + " does not answer as Dataflow does");
  if (!job["clientRequestId"].empty() && job["clientRequestId"].text() != submission.request_id) {
    throw Error(fmt::format("Dataflow has an active job named {} already, {}; wait for it, or give another --jobName",
                            submission.name, printable(job["id"].text())));
  }
  id_ = job["id"].text();
}

std::optional<Document> Service::newest_job_named(const std::string& name) {
  std::string token;
  do {
    const Document page = call("GET", "?filter=ALL" + parameter("name", name) + parameter("pageToken", token));
    for (const Document& job : page.all("jobs")) {
      if (job["name"].text() == name) return call("GET", '/' + http::escape(job["id"].text()) + "?view=JOB_VIEW_ALL");
    }
    token = page["nextPageToken"].text();
  } while (!token.empty());
  return std::nullopt;
}

std::string Service::job_path() const { return '/' + http::escape(id_); }

std::string Service::state() {
  constexpr std::string_view kPrefix = "JOB_STATE_";
  const std::string state = call("GET", job_path())["currentState"].text();
  return state.substr(state.starts_with(kPrefix) ? kPrefix.size() : 0);
}

void Service::request_state(std::string_view state) {
  call("PUT", job_path(), fmt::format(R"({{"requestedState":"JOB_STATE_{}"}})", state));
}

void Service::read_messages(FunctionRef<void(const JobMessage&)> take) {
  const std::string query =
      job_path() + "/messages?minimumImportance=JOB_MESSAGE_BASIC" + parameter("startTime", messages_since_);
  std::string token;
  do {
    const Document page = call("GET", query + parameter("pageToken", token));
    for (const Document& message : page.all("jobMessages")) {
      std::string time = message["time"].text();
      if (time != messages_since_) messages_seen_.clear();
      messages_since_ = std::move(time);
      const std::string text = message["messageText"].text();
      if (!messages_seen_.emplace(message["id"].text(), text).second) continue;
      take({level_of(message["messageImportance"].text()), text});
    }
    token = page["nextPageToken"].text();
  } while (!token.empty());
}

MetricResults Service::metrics() { return read_metrics(call("GET", job_path() + "/metrics")); }

}  // namespace millrace::dataflow
