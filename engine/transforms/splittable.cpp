#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include <algorithm>

namespace millrace::detail {

namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kShortestCall = std::chrono::milliseconds(1);
constexpr nanoseconds kLongestCall = std::chrono::seconds(10);
/// A call lasts this many times as long as its start took, which each further call would pay again.
constexpr int kOverheadFactor = 4;
constexpr uint64_t kMostClaimsUnwatched = 256;
/// Beyond this the steady clock cannot count.
constexpr Duration kLongestDelay = std::chrono::years(100);

}  // namespace

nanoseconds CallTimer::allowance_after(nanoseconds overhead) {
  return std::clamp(kOverheadFactor * overhead, kShortestCall, kLongestCall);
}

bool CallTimer::look() {
  const nanoseconds so_far = elapsed();
  if (!allowance_) allowance_ = allowance_after(so_far);
  countdown_ = std::min(scheduled_ / 2, kMostClaimsUnwatched);
  scheduled_ += countdown_;
  return so_far >= *allowance_;
}

bool RestrictionSplit::must_wait(Turn& turn) {
  if (!resume_at_) return false;
  const nanoseconds left = *resume_at_ - std::chrono::steady_clock::now();
  if (left <= nanoseconds(0)) {
    resume_at_.reset();
    return false;
  }
  turn.wait_for(left);
  return true;
}

void RestrictionSplit::delay(Duration wait) {
  resume_at_ = std::chrono::steady_clock::now() + std::clamp(wait, Duration(0), kLongestDelay);
}

void RestrictionSplit::check_no_output(Outlet& outlet, uint64_t sent_before) {
  outlet.flush();
  if (outlet.sent() == sent_before) return;
  throw Error(
      "process() gave output without claiming a position, so its next call would give the same again; call "
      "try_claim() before working on each position");
}

void RestrictionSplit::report_name(std::string name, std::vector<InputStatus>& inputs) {
  inputs.push_back({.name = std::move(name)});
}

uint64_t RestrictionSplit::next_share(uint64_t left, size_t lanes) const {
  if (lanes == 1) return 0;
  // Shares shrink towards the end, so that lanes finish together.
  return std::min(share_.load(std::memory_order_relaxed), (left / lanes) + 1);
}

void RestrictionSplit::time_share(uint64_t positions, const CallTimer& timer) {
  constexpr double kFastestGrowth = 2;
  constexpr double kLargestShare = 1e18;
  const double room = static_cast<double>(timer.allowance().count()) / static_cast<double>(timer.elapsed().count() + 1);
  const double share = static_cast<double>(positions) * std::min(room, kFastestGrowth);
  share_.store(static_cast<uint64_t>(std::clamp(share, 1.0, kLargestShare)), std::memory_order_relaxed);
}

// A delay is not saved: a restored restriction resumes at once.
void RestrictionSplit::save_progress(Encoder& out) const {
  Coder<Timestamp>::encode(watermark_.current(), out);
  Coder<bool>::encode(begun_, out);
  Coder<bool>::encode(finished_, out);
  out.varint(share_.load(std::memory_order_relaxed));
}

void RestrictionSplit::restore_progress(Decoder& in) {
  Timestamp watermark;
  Coder<Timestamp>::decode(in, watermark);
  watermark_.advance_to(watermark);
  Coder<bool>::decode(in, begun_);
  Coder<bool>::decode(in, finished_);
  share_.store(in.varint(), std::memory_order_relaxed);
}

}  // namespace millrace::detail
