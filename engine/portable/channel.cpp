#include <millrace/engine/portable/channel.hpp>

#include <grpcpp/create_channel.h>

namespace millrace::portable {

std::shared_ptr<grpc::Channel> open_channel(const std::string& endpoint) {
  constexpr int kUnlimited = -1;
  constexpr int kFirstRetryMillis = 100;
  constexpr int kLongestRetryMillis = 1000;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kUnlimited);
  arguments.SetMaxSendMessageSize(kUnlimited);
  // A Java stack trace comes as a status message, which counts as metadata.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 16 << 20);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstRetryMillis);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestRetryMillis);
  // Runners name themselves so, and a bare system has no /etc/hosts.
  const std::string target =
      endpoint.starts_with("localhost:") ? "127.0.0.1" + endpoint.substr(endpoint.find(':')) : endpoint;
  return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace millrace::portable
