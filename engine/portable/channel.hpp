#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

namespace millrace::portable {

/// A plain-text channel to HOST:PORT that takes messages of any size and goes through no HTTP proxy. It connects on
/// first use, and has a connection of its own.
std::shared_ptr<grpc::Channel> open_channel(const std::string& endpoint);

}  // namespace millrace::portable
