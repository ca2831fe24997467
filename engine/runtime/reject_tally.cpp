#include <millrace/engine/runtime/reject.hpp>
#include <millrace/engine/runtime/reject_tally.hpp>

#include <algorithm>

namespace millrace {

namespace {

constexpr size_t kSamples = 5;
constexpr size_t kLongestText = 300;

/// Reuses the string's memory, since a job may reject millions.
void assign_cut(std::string& kept, std::string_view text) {
  kept.assign(text.substr(0, kLongestText));
  if (text.size() > kLongestText) kept += "...";
}

}  // namespace

void RejectTally::add(const Reject& reject) {
  const std::lock_guard lock(mutex_);
  auto group = std::find_if(groups_.begin(), groups_.end(), [&](const RejectStatus& other) {
    return other.late == reject.late && other.transform == reject.transform;
  });
  if (group == groups_.end()) group = groups_.insert(group, {.transform = reject.transform, .late = reject.late});
  ++group->count;
  std::vector<RejectStatus::Sample>& latest = group->latest;
  if (latest.size() < kSamples) {
    latest.emplace_back();
  } else {
    std::rotate(latest.begin(), latest.begin() + 1, latest.end());
  }
  assign_cut(latest.back().reason, reject.reason);
  assign_cut(latest.back().origin, reject.origin);
  assign_cut(latest.back().record, reject.origin.empty() ? reject.element : reject.record.data);
}

std::vector<RejectStatus> RejectTally::read() const {
  const std::lock_guard lock(mutex_);
  return groups_;
}

}  // namespace millrace
