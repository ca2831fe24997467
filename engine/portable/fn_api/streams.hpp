#pragma once

#include <millrace/engine/base/log.hpp>

#include <org/apache/beam/model/fn_execution/v1/beam_fn_api.pb.h>

#include <chrono>
#include <future>
#include <memory>
#include <optional>

// A worker's connections to its runner, without gRPC's types. Any thread may call them. Each throws Error once it has
// ended.

namespace millrace::portable {

namespace fn = org::apache::beam::model::fn_execution::v1;

/// The bytes of elements. Their field has other accessors, or none, in each version of protobuf.
std::string bytes_of(const fn::Elements::Data& data);
void set_bytes(std::string_view bytes, fn::Elements::Data& data);

/// A piece of one of a bundle's inputs.
struct Delivery {
  std::string transform;
  /// Empty for elements.
  std::string timer_family;
  std::string bytes;
  bool is_last = false;
};

/// All bundles' elements and timers, in both directions.
class DataStream {
 public:
  virtual ~DataStream() = default;

  /// Nothing if none comes in time.
  virtual std::optional<Delivery> receive(const std::string& instruction, std::chrono::milliseconds patience) = 0;
  /// After its last delivery.
  virtual void forget(const std::string& instruction) = 0;
  virtual void send(const fn::Elements& elements) = 0;
};

class StateStream {
 public:
  virtual ~StateStream() = default;

  /// The runner takes requests in the order in which they were sent.
  virtual std::future<fn::StateResponse> send(fn::StateRequest request) = 0;
};

class Connections {
 public:
  /// Without a logging endpoint, log_sink() is empty.
  static std::unique_ptr<Connections> open(const std::string& worker_id, const std::string& control_endpoint,
                                           const std::string& logging_endpoint);
  virtual ~Connections() = default;

  /// False when the runner has hung up. One thread calls it.
  virtual bool next_instruction(fn::InstructionRequest& request) = 0;
  /// Does nothing once the runner has hung up.
  virtual void answer(const fn::InstructionResponse& response) = 0;
  virtual fn::ProcessBundleDescriptor fetch_descriptor(const std::string& id) = 0;

  virtual DataStream& data(const std::string& endpoint) = 0;
  virtual StateStream& state(const std::string& endpoint) = 0;
  virtual LogSink log_sink() = 0;
  /// Drops what has come for a bundle that has failed, and all that is still to come.
  virtual void discard(const std::string& instruction) = 0;

  /// Ends every call that waits.
  virtual void hang_up() = 0;
};

}  // namespace millrace::portable
