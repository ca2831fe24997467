#include <millrace/connectors/cloud/credentials.hpp>
#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/local.hpp>

#include <algorithm>

namespace millrace::cloud {

using namespace std::chrono_literals;

bool is_switched_on(const char* name) { return http::lower_case(environment({name})) == "true"; }

std::string path_in_home(std::string_view name) {
  const std::string home = environment({"HOME"});
  return home.empty() ? "" : fmt::format("{}/{}", home, name);
}

std::optional<std::string> read_settings(const std::string& path) {
  constexpr size_t kLargest = size_t{16} << 20;
  try {
    const std::shared_ptr<FileSystem> files = local_file_system();
    const std::optional<FileInfo> info = path.empty() ? std::nullopt : files->info(path);
    if (!info) return std::nullopt;
    if (info->size > kLargest) throw CredentialsError(fmt::format("{} is too large to hold credentials", path));
    std::string text(info->size, '\0');
    text.resize(files->open(path)->read_at(0, text));
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    return text;
  } catch (const IoError& error) {
    throw CredentialsError(error.what());
  }
}

std::string base_url(std::string address, std::string_view scheme) {
  address.erase(address.find_last_not_of('/') + 1);
  return address.find("://") == std::string::npos ? fmt::format("{}://{}", scheme, address) : address;
}

http::ClientOptions metadata_client_options() { return {.connect_timeout = 1s, .timeout = 5s, .uses_proxy = false}; }

std::string describe_failure(const http::Response& response, std::string_view detail) {
  constexpr size_t kLongest = 600;
  if (response.status == 0) return printable(response.failure);
  return fmt::format("HTTP {}{}{}", response.status, detail.empty() ? "" : ": ", printable(detail.substr(0, kLongest)));
}

void Lease::renew_if_due(FunctionRef<Clock::time_point()> fetch) {
  const Clock::time_point now = Clock::now();
  if (now < due_) return;
  try {
    expiry_ = fetch();
    due_ = expiry_ - std::min<Clock::duration>(4min, (expiry_ - now) / 2);
  } catch (const CredentialsError&) {
    if (Clock::now() >= expiry_) throw;
    due_ = std::min<Clock::time_point>(expiry_, Clock::now() + 20s);
  }
}

}  // namespace millrace::cloud
