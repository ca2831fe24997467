#pragma once

// What the programs that use librdkafka without Millrace share.

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdlib>
#include <initializer_list>
#include <utility>

namespace bare {

[[noreturn]] inline void fail(const char* cause) {
  fmt::print(stderr, "{}\n", cause);
  std::_Exit(1);
}

inline void check(rd_kafka_resp_err_t code) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) fail(rd_kafka_err2str(code));
}

inline void check(const rd_kafka_error_t* error) {
  if (error != nullptr) fail(rd_kafka_error_string(error));
}

/// Clients last until the process ends.
inline rd_kafka_t* client(rd_kafka_type_t type, const char* servers,
                          std::initializer_list<std::pair<const char*, const char*>> properties) {
  std::array<char, 512> error{};
  rd_kafka_conf_t* const settings = rd_kafka_conf_new();
  const auto set = [&](const char* name, const char* value) {
    if (rd_kafka_conf_set(settings, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK) fail(error.data());
  };
  set("bootstrap.servers", servers);
  set("socket.nagle.disable", "true");
  for (const auto& [name, value] : properties) set(name, value);
  rd_kafka_t* const made = rd_kafka_new(type, settings, error.data(), error.size());
  if (made == nullptr) fail(error.data());
  return made;
}

/// A topic whose leaders are known.
struct Topic {
  Topic(rd_kafka_t* owner, const char* name) : handle(rd_kafka_topic_new(owner, name, nullptr)) {
    const rd_kafka_metadata_t* metadata = nullptr;
    check(rd_kafka_metadata(owner, 0, handle, &metadata, 60'000));
    partitions = metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
  }

  rd_kafka_topic_t* handle;
  int32_t partitions;
};

}  // namespace bare
