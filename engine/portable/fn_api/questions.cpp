#include <millrace/engine/portable/fn_api/questions.hpp>

#include <algorithm>
#include <cmath>

namespace millrace::portable {

namespace {
constexpr std::chrono::seconds kPatience(2);
}

MonitoringInfos Questions::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

fn::ProcessBundleSplitResponse Questions::split(const fn::ProcessBundleSplitRequest& request) {
  std::unique_lock lock(mutex_);
  if (asked_ != nullptr) return {};
  Asked asked{&request};
  asked_ = &asked;
  answered_.wait_for(lock, kPatience, [&] { return asked.response || is_closed_; });
  asked_ = nullptr;
  return asked.response.value_or(fn::ProcessBundleSplitResponse());
}

void Questions::publish(MonitoringInfos progress) {
  const std::lock_guard lock(mutex_);
  progress_ = std::move(progress);
}

void Questions::answer_split(
    FunctionRef<void(const fn::ProcessBundleSplitRequest&, fn::ProcessBundleSplitResponse&)> split) {
  std::unique_lock lock(mutex_);
  if (asked_ == nullptr || asked_->response) return;
  split(*asked_->request, asked_->response.emplace());
  answered_.notify_all();
}

void Questions::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  answered_.notify_all();
}

std::optional<fn::ProcessBundleSplitResponse::ChannelSplit> split_input(const DesiredSplit& desired,
                                                                        const InputPosition& position,
                                                                        FunctionRef<bool(double)> split_element) {
  const auto& allowed = desired.allowed_split_points();
  const auto is_allowed = [&](int64_t point) { return allowed.empty() || std::ranges::count(allowed, point) > 0; };
  const int64_t begun = position.begun;
  const int64_t total = std::min(std::max(desired.estimated_input_elements(), begun), position.end);
  const double left = position.fraction_left;
  const double kept =
      (static_cast<double>(total - begun) + left) * std::clamp(desired.fraction_of_remainder(), 0.0, 1.0);

  fn::ProcessBundleSplitResponse::ChannelSplit split;
  if (kept < left && is_allowed(begun - 1) && is_allowed(begun) && split_element(kept / left)) {
    split.set_last_primary_element(begun - 2);
    split.set_first_residual_element(begun);
    return split;
  }
  // A bundle keeps at least one element, or the same request could follow for ever.
  int64_t end = std::max<int64_t>(begun + std::llround(std::max(kept - left, 0.0)), 1);
  if (!allowed.empty()) {
    int64_t next = INT64_MAX;
    for (const int64_t point : allowed) next = point >= end ? std::min(next, point) : next;
    end = next;
  }
  if (end >= total) return std::nullopt;
  split.set_last_primary_element(end - 1);
  split.set_first_residual_element(end);
  return split;
}

}  // namespace millrace::portable
