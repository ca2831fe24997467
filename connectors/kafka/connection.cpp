#include <millrace/connectors/formats/csv_syntax.hpp>
#include <millrace/connectors/kafka/connection.hpp>
#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/files/local.hpp>

#include <fmt/core.h>

#include <fstream>

namespace millrace {
namespace {

constexpr const char* kServers = "bootstrap.servers";

}  // namespace

KafkaConnection::KafkaConnection(const std::string& servers) {
  if (!servers.empty()) properties_[kServers] = Secret(servers);
}

KafkaConnection KafkaConnection::with_property(const std::string& name, Secret value) const {
  KafkaConnection changed = *this;
  changed.properties_[name == "metadata.broker.list" ? kServers : name] = std::move(value);
  return changed;
}

KafkaConnection KafkaConnection::with_properties_file(const std::string& path) const {
  KafkaConnection changed = *this;
  if (path.empty()) return changed;
  std::ifstream file(path);
  if (!file) throw_errno("open", path);
  size_t number = 0;
  for (std::string text; std::getline(file, text);) {
    if (++number == 1 && text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    if (text.ends_with('\r')) text.pop_back();
    const std::string_view line = csv::trim(text);
    if (line.empty() || line[0] == '#' || line[0] == '!') continue;
    const size_t equals = line.find('=');
    const std::string name(csv::trim(line.substr(0, equals)));
    // The line is not quoted: it may be part of a password.
    if (equals == std::string_view::npos || name.empty() || name.find_first_of(" \t:") != std::string::npos)
      throw IoError(fmt::format("{}:{}: expected name=value", path, number));
    changed = changed.with_property(name, std::string(csv::trim(line.substr(equals + 1))));
  }
  if (file.bad()) throw_errno("read", path);
  return changed;
}

KafkaConnection KafkaConnection::with_timeout(Duration timeout) const {
  KafkaConnection changed = *this;
  changed.timeout_ = timeout;
  return changed;
}

std::string KafkaConnection::servers() const {
  const auto found = properties_.find(kServers);
  return found == properties_.end() ? "" : found->second.reveal();
}

}  // namespace millrace
