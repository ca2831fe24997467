#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/portable/fn_api/streams.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>

#include <condition_variable>
#include <mutex>

namespace millrace::portable {

using DesiredSplit = fn::ProcessBundleSplitRequest::DesiredSplit;

/// What the runner asks about a running bundle. Only the bundle's own thread looks at its state, between elements, so
/// the asker gets what that last published, or waits for it a little.
class Questions {
 public:
  MonitoringInfos progress() const;
  /// Empty if the bundle does not get round to it.
  fn::ProcessBundleSplitResponse split(const fn::ProcessBundleSplitRequest& request);

  // For the bundle's thread.
  void publish(MonitoringInfos progress);
  void answer_split(FunctionRef<void(const fn::ProcessBundleSplitRequest&, fn::ProcessBundleSplitResponse&)> split);
  void close();

 private:
  struct Asked {
    const fn::ProcessBundleSplitRequest* request;
    std::optional<fn::ProcessBundleSplitResponse> response;
  };

  mutable std::mutex mutex_;
  std::condition_variable answered_;
  MonitoringInfos progress_;
  Asked* asked_ = nullptr;
  bool is_closed_ = false;
};

/// Where a bundle is in its input.
struct InputPosition {
  /// The elements that have been begun.
  int64_t begun = 0;
  /// It is to stop before this one.
  int64_t end = INT64_MAX;
  /// Of the last one that was begun.
  double fraction_left = 0;
};

/// Gives away what is past the desired fraction, and returns where the input then ends. `split_element` gets the share
/// of the element in hand that is to be kept.
std::optional<fn::ProcessBundleSplitResponse::ChannelSplit> split_input(const DesiredSplit& desired,
                                                                        const InputPosition& position,
                                                                        FunctionRef<bool(double)> split_element);

}  // namespace millrace::portable
