#include <millrace/engine/portable/windowing_proto.hpp>

#include <google/protobuf/util/time_util.h>
#include <org/apache/beam/model/pipeline/v1/standard_window_fns.pb.h>

namespace millrace::portable {

namespace {

namespace beam = org::apache::beam::model::pipeline::v1;
using google::protobuf::util::TimeUtil;

void write(const Trigger& trigger, beam::Trigger& out) {
  const std::vector<Trigger>& children = trigger.children();
  const auto write_children = [&](auto* composite) {
    for (const Trigger& child : children) write(child, *composite->add_subtriggers());
  };
  switch (trigger.kind()) {
    case Trigger::Kind::default_trigger:
      out.mutable_default_();
      break;
    case Trigger::Kind::after_watermark:
      out.mutable_after_end_of_window();
      if (!children.empty()) write(children[0], *out.mutable_after_end_of_window()->mutable_early_firings());
      if (children.size() > 1) write(children[1], *out.mutable_after_end_of_window()->mutable_late_firings());
      break;
    case Trigger::Kind::after_count:
      out.mutable_element_count()->set_element_count(
          static_cast<int32_t>(std::min<int64_t>(trigger.count(), INT32_MAX)));
      break;
    case Trigger::Kind::after_processing_time:
      out.mutable_after_processing_time();
      for (const Trigger::TimeStep& step : trigger.time_steps()) {
        beam::TimestampTransform& transform = *out.mutable_after_processing_time()->add_timestamp_transforms();
        if (step.kind == Trigger::TimeStep::Kind::delay) {
          transform.mutable_delay()->set_delay_millis(step.amount.count());
        } else {
          transform.mutable_align_to()->set_period(step.amount.count());
          transform.mutable_align_to()->set_offset(step.offset.millis());
        }
      }
      break;
    case Trigger::Kind::after_synchronized_processing_time:
      out.mutable_after_synchronized_processing_time();
      break;
    case Trigger::Kind::repeatedly:
      return write(children[0], *out.mutable_repeat()->mutable_subtrigger());
    case Trigger::Kind::after_first:
      return write_children(out.mutable_after_any());
    case Trigger::Kind::after_all:
      return write_children(out.mutable_after_all());
    case Trigger::Kind::after_each:
      return write_children(out.mutable_after_each());
    case Trigger::Kind::or_finally:
      write(children[0], *out.mutable_or_finally()->mutable_main());
      return write(children[1], *out.mutable_or_finally()->mutable_finally());
    case Trigger::Kind::never:
      out.mutable_never();
      break;
    case Trigger::Kind::always:
      // Not all runners have it, and this is the same.
      return write(Repeatedly::forever(AfterPane::element_count_at_least(1)), out);
  }
}

template <class Payload>
void write_size_and_offset(const WindowFn& fn, Payload& payload) {
  *payload.mutable_size() = TimeUtil::MillisecondsToDuration(fn.size().count());
  *payload.mutable_offset() = TimeUtil::MillisecondsToTimestamp(fn.offset().count());
}

void write(const WindowFn& fn, bool merges, beam::FunctionSpec& out) {
  if (fn.kind() == WindowFn::Kind::global) return out.set_urn("beam:window_fn:global_windows:v1");
  if (merges) {
    beam::SessionWindowsPayload payload;
    *payload.mutable_gap_size() = TimeUtil::MillisecondsToDuration(fn.gap().count());
    out.set_urn("beam:window_fn:session_windows:v1");
    return out.set_payload(payload.SerializeAsString());
  }
  if (fn.kind() == WindowFn::Kind::sliding) {
    beam::SlidingWindowsPayload payload;
    write_size_and_offset(fn, payload);
    *payload.mutable_period() = TimeUtil::MillisecondsToDuration(fn.period().count());
    out.set_urn("beam:window_fn:sliding_windows:v1");
    return out.set_payload(payload.SerializeAsString());
  }
  beam::FixedWindowsPayload payload;
  write_size_and_offset(fn.kind() == WindowFn::Kind::fixed ? fn : FixedWindows::of(std::chrono::days(1)), payload);
  out.set_urn("beam:window_fn:fixed_windows:v1");
  out.set_payload(payload.SerializeAsString());
}

}  // namespace

beam::WindowingStrategy to_proto(const WindowingStrategy& strategy) {
  beam::WindowingStrategy out;
  write(strategy.window_fn, strategy.needs_merging(), *out.mutable_window_fn());
  write(strategy.trigger, *out.mutable_trigger());
  out.set_merge_status(strategy.needs_merging() ? beam::MergeStatus::NEEDS_MERGE : beam::MergeStatus::NON_MERGING);
  out.set_assigns_to_one_window(strategy.window_fn.assigns_one_window());
  out.set_allowed_lateness(strategy.allowed_lateness.count());
  out.set_accumulation_mode(strategy.accumulation_mode == AccumulationMode::discarding
                                ? beam::AccumulationMode::DISCARDING
                                : beam::AccumulationMode::ACCUMULATING);
  constexpr std::array kOutputTimes{beam::OutputTime::END_OF_WINDOW, beam::OutputTime::EARLIEST_IN_PANE,
                                    beam::OutputTime::LATEST_IN_PANE};
  out.set_output_time(kOutputTimes.at(static_cast<size_t>(strategy.timestamp_combiner)));
  out.set_closing_behavior(strategy.closing_behavior == ClosingBehavior::fire_always
                               ? beam::ClosingBehavior::EMIT_ALWAYS
                               : beam::ClosingBehavior::EMIT_IF_NONEMPTY);
  out.set_on_time_behavior(strategy.on_time_behavior == OnTimeBehavior::fire_always
                               ? beam::OnTimeBehavior::FIRE_ALWAYS
                               : beam::OnTimeBehavior::FIRE_IF_NONEMPTY);
  return out;
}

}  // namespace millrace::portable
