#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/testing/assertion_ledger.hpp>

namespace millrace {

namespace {
/// Each assertion counts under its number.
constexpr const char* kNamespace = "millrace.assertions";
}  // namespace

std::function<void()> AssertionLedger::add(std::string place, bool is_distributed) {
  const Counter counter(kNamespace, std::to_string(entries_.size()));
  entries_.push_back({std::move(place), std::make_shared<std::atomic<bool>>(false)});
  return [counter, passed = entries_.back().passed, is_distributed] {
    *passed = true;
    if (is_distributed) counter.inc();
  };
}

void AssertionLedger::read(const MetricResults& metrics) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (metrics.counter(std::to_string(i), {.name_space = kNamespace}) > 0) *entries_[i].passed = true;
  }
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
