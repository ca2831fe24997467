#include <millrace/engine/testing/assertion_ledger.hpp>

namespace millrace {

std::shared_ptr<std::atomic<bool>> AssertionLedger::add(std::string place) {
  entries_.push_back({std::move(place), std::make_shared<std::atomic<bool>>(false)});
  return entries_.back().passed;
}

void AssertionLedger::reset() {
  for (const Entry& entry : entries_) *entry.passed = false;
}

void AssertionLedger::require_all_passed(const std::string& why) const {
  std::string places;
  for (const Entry& entry : entries_) {
    if (!*entry.passed) places += "\n  " + entry.place;
  }
  if (!places.empty()) throw AssertionError(why + ", so these assertions have not passed:" + places);
}

}  // namespace millrace
