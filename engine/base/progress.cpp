#include <millrace/engine/base/progress.hpp>

namespace millrace {

namespace {
constexpr const char* kNamespace = "millrace";
constexpr const char* kExpected = "input_bytes";
constexpr const char* kDone = "input_bytes_read";
}  // namespace

void Progress::expect(uint64_t bytes) { Counter(kNamespace, kExpected).inc(static_cast<int64_t>(bytes)); }

void Progress::advance(uint64_t bytes) {
  static const Counter kCounter(kNamespace, kDone);
  kCounter.inc(static_cast<int64_t>(bytes));
}

Progress Progress::of(const MetricResults& metrics) {
  return {metrics.counter(kExpected, {kNamespace}), metrics.counter(kDone, {kNamespace})};
}

}  // namespace millrace
