#include <millrace/connectors/cloud/object_store.hpp>
#include <millrace/engine/base/interruption.hpp>

#include <algorithm>

namespace millrace::cloud {

void explain_failure(std::string_view verb, const std::string& path, FunctionRef<void()> action) {
  try {
    action();
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    throw IoError(fmt::format("cannot {} {}: {}", verb, path, error.what()));
  }
}

bool ObjectStore::is_in_place(const Destination& to, const std::string& checksum) {
  const std::optional<ObjectInfo> found = stat(to.name);
  if (found && !to.mark.empty() && found->mark == to.mark) {
    if (found->checksum.empty() || checksum.empty() || found->checksum == checksum) return true;
    throw StoreError("what the server has stored has another checksum");
  }
  if (found && !to.may_replace) return false;
  throw StoreError("its upload has expired, or something else has removed it");
}

http::Response ObjectStore::send(const http::Request& request) {
  http::Response answer = client_.send(request);
  if (answer.status != 0) has_answered_ = true;
  if (answer.status != 0 && !answer.is_transient()) is_away_ = false;
  return answer;
}

bool ObjectStore::pause(http::Backoff& backoff, const http::Response& failed, const std::stop_token& stop) {
  constexpr int kFewFailures = 3;
  const bool is_doubted = is_away_ || (failed.fault == http::Fault::unreachable && !has_answered_);
  if (is_doubted && backoff.failures() >= kFewFailures) return false;
  const std::stop_token heeded = stop.stop_possible() ? stop : InterruptibleScope::token();
  // A cancelled job still cleans up, but waits for no Retry-After.
  if (heeded.stop_requested()) return backoff.failures() < kFewFailures && backoff.wait({}, stop);
  if (backoff.wait(failed, heeded)) return true;
  if (!heeded.stop_requested()) is_away_ = true;
  return false;
}

http::Header ObjectStore::range_header(const Range& range) {
  return {"Range", fmt::format("bytes={}-{}", range.offset, range.offset + range.into.size() - 1)};
}

uint64_t ObjectStore::whole_size(const http::Response& answer, const Range& range) {
  if (answer.status == 200 && range.offset == 0) return answer.received;
  const std::string_view given = answer.header("content-range");
  const std::optional<uint64_t> size = http::parse_number(given.substr(given.rfind('/') + 1));
  if (!size || *size < range.offset || !given.starts_with(fmt::format("bytes {}-", range.offset)) ||
      answer.received != std::min<uint64_t>(range.into.size(), *size - range.offset)) {
    throw StoreError("the server has not sent the range of bytes that was asked for");
  }
  return *size;
}

std::optional<ObjectInfo> ObjectStore::stat_if_empty(const ObjectName& name) {
  std::optional<ObjectInfo> info = stat(name);
  if (info && info->size > 0) throw StoreError("it was replaced while being read");
  return info;
}

void ObjectStore::fail(int status, const std::string& cause, const std::string& whose, const std::string& endpoint) {
  if (status == 401 || status == 403) throw StoreError(fmt::format("access is denied ({}); {}", cause, whose), status);
  if (status == 404) throw StoreError("the bucket does not exist", status);
  const std::string origin = http::origin_of(endpoint);
  throw StoreError(fmt::format("the request to {} failed ({})", origin.empty() ? "the store" : origin, cause), status);
}

}  // namespace millrace::cloud
