#pragma once

#include <millrace/connectors/cloud/document.hpp>
#include <millrace/connectors/cloud/google_credentials.hpp>
#include <millrace/connectors/dataflow/submission.hpp>
#include <millrace/engine/base/metrics.hpp>

#include <optional>
#include <set>

namespace millrace::dataflow {

/// Dataflow cannot be reached, or refuses a request.
class ServiceError : public Error {
 public:
  ServiceError(const std::string& message, int status, bool is_transient)
      : Error(message), status_(status), is_transient_(is_transient) {}

  /// HTTP's, or 0 if no answer came.
  int status() const { return status_; }
  /// Whether the same request may well succeed later. The service may have acted on it.
  bool is_transient() const { return is_transient_; }

 private:
  int status_;
  bool is_transient_;
};

struct JobMessage {
  LogLevel importance = LogLevel::info;
  std::string text;
};

/// One job, through Dataflow's REST API v1b3. Each call tries for a few seconds, and then throws ServiceError or
/// cloud::CredentialsError. Used by one thread.
class Service {
 public:
  explicit Service(const Settings& settings);

  /// Makes one job however often it is called. Throws Error if another job has the name.
  void create(const Submission& submission);
  /// Empty until create() has returned. The calls below need it.
  const std::string& id() const { return id_; }

  /// RUNNING for JOB_STATE_RUNNING, and so on. It may be empty at first.
  std::string state();
  void request_state(std::string_view state);
  /// Passes on those that no earlier call has.
  void read_messages(FunctionRef<void(const JobMessage&)> take);
  /// The counters and distributions of the program's own transforms.
  MetricResults metrics();

 private:
  /// `path` follows the URL of the region's jobs.
  cloud::Document call(const char* method, const std::string& path, std::string_view body = {});
  /// Returns the job that has the submission's name afterwards.
  cloud::Document post(const Submission& submission);
  std::optional<cloud::Document> newest_job_named(const std::string& name);
  std::string job_path() const;

  std::string endpoint_;
  std::string jobs_url_;
  http::Client client_;
  cloud::GoogleCredentials credentials_;
  std::string id_;
  /// The time of the latest message, and the ids and texts of all that had that time.
  std::string messages_since_;
  std::set<std::pair<std::string, std::string>> messages_seen_;
};

}  // namespace millrace::dataflow
