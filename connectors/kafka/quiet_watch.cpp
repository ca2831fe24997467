#include <millrace/connectors/kafka/quiet_watch.hpp>

namespace millrace::kafka {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a broker's word that a partition has no more records counts.
constexpr Duration kEvidenceLasts = std::chrono::seconds(2);
/// Nor does it count this long after it came. That is less than a partition must be quiet to be idle, so that the
/// silence of a broker that has just died is not taken for that.
constexpr Duration kAnswerLasts(800);
/// When all partitions have been silent for this long and one resumes, the others are waited for.
constexpr Duration kSilence = std::chrono::milliseconds(500);
constexpr Duration kGrace = std::chrono::seconds(2);
/// Writers may take this long to notice that a broker is back: librdkafka waits for up to 10 s, and half as much again.
constexpr Duration kGraceAfterOutage = std::chrono::seconds(15);

/// The fetcher knows of records that an open transaction still hides, and is the first to hear of new ones.
bool is_caught_up(const KafkaPartition& partition, const Cursor& cursor, const Fetcher& fetcher) {
  if (!cursor.latest || cursor.position < *cursor.latest) return false;
  const int64_t high = fetcher.end_of(partition);
  return high >= 0 && cursor.position >= high;
}

}  // namespace

void QuietWatch::start() { answered_at_ = Clock::now(); }

void QuietWatch::note_records(Cursor& cursor, Cursors& cursors) {
  // Writers that were cut off come back one partition after another, so a silence of all shows none to be idle. Each is
  // waited for only once, or a topic with few records would never close a window.
  const SteadyTime now = Clock::now();
  if (now - std::exchange(last_record_at_, now) >= kSilence) {
    for (auto& [partition, other] : cursors.all) {
      if (!other.grace_ends) other.grace_ends = now + kGrace;
    }
  }
  cursor.quiet_since.reset();
  cursor.grace_ends.reset();
}

void QuietWatch::note_survey(const Survey& survey, Cursors& cursors) {
  surveyed_at_ = survey.ends.empty() ? SteadyTime() : survey.asked_at;
  if (survey.ends.empty()) return;
  // After an outage, a partition that has nothing new may only be waiting for its writer to come back.
  const SteadyTime now = Clock::now();
  if (now - std::exchange(answered_at_, now) <= kEvidenceLasts) return;
  for (auto& [partition, cursor] : cursors.all) cursor.grace_ends = now + kGraceAfterOutage;
}

void QuietWatch::list_parts(const Cursors& cursors, const Fetcher& fetcher, std::vector<SplitStatus>& parts) const {
  const SteadyTime now = Clock::now();
  const bool has_evidence = now - surveyed_at_ <= kEvidenceLasts && now - answered_at_ <= kAnswerLasts;
  for (const auto& [partition, cursor] : cursors.all) {
    if (cursor.is_gone) continue;
    if (!has_evidence || now < cursor.grace_ends || !is_caught_up(partition, cursor, fetcher)) {
      cursor.quiet_since.reset();
    } else if (!cursor.quiet_since) {
      cursor.quiet_since = now;
    }
    parts.emplace_back(cursor.id, cursor.quiet_since);
  }
}

}  // namespace millrace::kafka
