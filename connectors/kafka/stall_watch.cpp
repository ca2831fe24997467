#include <millrace/connectors/kafka/stall_watch.hpp>

#include <algorithm>

namespace millrace::kafka {

namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kLongStall = std::chrono::seconds(3);
constexpr Duration kLongQuiet = std::chrono::seconds(30);

}  // namespace

void StallWatch::look_for_laggard(const Cursors& cursors, bool brokers_answer, const Client& client) {
  const std::pair<const KafkaPartition, Cursor>* slowest = nullptr;
  Timestamp fastest = Timestamp::min();
  for (const auto& entry : cursors.all) {
    const Cursor& cursor = entry.second;
    fastest = std::max(fastest, cursor.event_time.load());
    if (cursor.is_gone || cursor.quiet_since) continue;
    if (slowest == nullptr || cursor.event_time.load() < slowest->second.event_time.load()) slowest = &entry;
  }
  const bool holds = slowest != nullptr && slowest->second.event_time.load() < fastest;
  if (!holds || stall_.id != slowest->second.id || stall_.position != slowest->second.position) {
    stall_ = holds ? Stall{slowest->second.id, slowest->second.position, Clock::now()} : Stall();
  } else if (Clock::now() - stall_.since >= kLongStall && !std::exchange(stall_.is_reported, true)) {
    const char* const cause = !brokers_answer                 ? "the brokers do not all answer"
                              : slowest->second.has_backlog() ? "its records are not read yet"
                                                              : "it has an open transaction";
    client.log(LogLevel::info, fmt::format("{} holds the watermark back, at offset {}: {}", to_string(slowest->first),
                                           stall_.position, cause));
  }
}

void StallWatch::look_for_quiet_share(const Cursors& cursors, const Client& client) {
  const bool is_quiet = std::ranges::all_of(cursors.all, [&](const auto& entry) {
    return entry.second.quiet_since && Clock::now() - *entry.second.quiet_since >= kLongQuiet;
  });
  if (!is_quiet || cursors.all.empty() || std::exchange(has_reported_quiet_, true)) return;
  client.log(LogLevel::warn, fmt::format("{} and any other partitions of this worker are quiet, which holds the "
                                         "job's watermark back; --idleTimeout lets it go on",
                                         to_string(cursors.all.begin()->first)));
}

}  // namespace millrace::kafka
