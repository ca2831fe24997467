#pragma once

#include <millrace/connectors/http/client.hpp>
#include <millrace/connectors/kafka/avro/types.hpp>
#include <millrace/connectors/kafka/schema_registry.hpp>

#include <atomic>
#include <mutex>

namespace millrace::avro {

struct Registered {
  uint32_t id = 0;
  std::shared_ptr<const Types> schema;
};

/// A schema registry's client. Any thread may call it. Its calls wait for the registry's answer, and throw KafkaError
/// if it is away or refuses.
class Registry {
 public:
  /// Throws GraphError for settings that cannot work. It does not ask the registry.
  explicit Registry(SchemaRegistry settings);

  /// For the start of a job: a wrong address or refused credentials are found out at once.
  void check() const;
  /// Fetches what schema() will need. False, and no error, while the registry is away.
  bool prepare(uint32_t id);
  /// It is fetched once. Throws BadRecord if there is no such schema, or it is not Avro.
  std::shared_ptr<const Types> schema(uint32_t id);
  Registered latest(const std::string& subject);
  /// A schema that the subject has already keeps its id.
  Registered add(const std::string& subject, const std::string& text) const;

 private:
  struct Known {
    std::shared_ptr<const Types> schema;
    /// Otherwise why there is none, and until when that is believed.
    std::string fault;
    std::chrono::steady_clock::time_point expiry;
  };

  /// A POST if it has a body.
  http::Response ask(const std::string& path, std::string_view body = {}) const;
  /// With the mutex held.
  const Known& learn(uint32_t id);
  Known fetch(uint32_t id) const;
  /// Appends the text of the schema in an answer, after those that it refers to.
  void collect(const std::string& answer, std::vector<std::string>& paths, std::vector<std::string>& texts) const;
  [[noreturn]] void fail(const std::string& action, const http::Response& answer) const;

  const SchemaRegistry settings_;
  const http::Client client_;
  /// Without the credentials that it may hold.
  std::string shown_url_;
  std::mutex mutex_;
  std::map<uint32_t, Known> known_;
  bool is_away_ = false;
  /// An id whose schema is known. Most messages have that of the one before.
  std::atomic<int64_t> last_prepared_ = -1;
};

}  // namespace millrace::avro
