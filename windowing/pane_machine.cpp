#include <millrace/windowing/pane_machine.hpp>

#include <algorithm>
#include <array>

namespace millrace {
namespace {

// The pane counts: how many panes were emitted, and how many of those were not early.
constexpr size_t kPanes = 0;
constexpr size_t kPanesSinceEnd = 1;
constexpr size_t kCountWords = 2;

/// Whether the trigger fires as soon as the watermark passes the end of the window, whatever has happened before.
bool fires_at_end(const Trigger& trigger) {
  return trigger.kind() == Trigger::Kind::default_trigger || trigger.kind() == Trigger::Kind::after_watermark;
}

}  // namespace

PaneMachine::PaneMachine(const WindowingStrategy& strategy)
    : strategy_(strategy),
      trigger_(strategy.has_single_panes() ? Trigger() : strategy.trigger, strategy.needs_merging()),
      counts_panes_(!strategy.has_single_panes()),
      stores_hold_(strategy.timestamp_combiner != TimestampCombiner::end_of_window),
      hold_word_(counts_panes_ ? kCountWords : 0),
      trigger_word_(hold_word_ + (stores_hold_ ? 1 : 0)),
      has_holds_(stores_hold_ || (!fires_at_end(strategy.trigger) && strategy.allowed_lateness > Duration(0))),
      only_waits_for_end_(!has_holds_ && trigger_.watches_watermark() && !trigger_.watches_elements()) {}

void PaneMachine::add_in_full(State state, Timestamp time, bool on_time, const Clocks& clocks, int64_t count) const {
  state.record.flags |= kHasNew;
  if (on_time) {
    if (trigger_.watches_watermark()) state.record.flags |= kAwaitsEnd;
    if (!stores_hold_ || time >= clocks.output_watermark) add_hold(state, time);
  }
  trigger_.on_element(state.words + trigger_word_, clocks.processing_time, count);
}

void PaneMachine::add_hold(State state, Timestamp time) const {
  if (stores_hold_) {
    int64_t& held = state.words[hold_word_];
    const bool earliest = strategy_.timestamp_combiner == TimestampCombiner::earliest;
    if ((state.record.flags & kHasHold) == 0 || (time.millis() < held) == earliest) held = time.millis();
  }
  state.record.flags |= kHasHold;
}

Timestamp PaneMachine::hold(State state) const {
  if ((state.record.flags & kHasHold) == 0) return Timestamp::max();
  const Timestamp last = state.record.window.max_timestamp();
  return stores_hold_ ? std::min(Timestamp::from_millis(state.words[hold_word_]), last) : last;
}

Timestamp PaneMachine::next_deadline(State state, const Clocks& clocks) const {
  if (closed(state.record)) return Timestamp::max();
  return trigger_.next_deadline(state.words + trigger_word_, clocks.processing_time);
}

void PaneMachine::merge(State state, State other, Window merged, const Clocks& clocks) const {
  // Panes are numbered afresh unless the merged window is one of its parts.
  for (size_t word = 0; counts_panes_ && word < kCountWords; ++word) {
    const auto count = [&](State part) { return part.record.window == merged ? part.words[word] : 0; };
    state.words[word] = std::max(count(state), count(other));
  }
  if ((other.record.flags & kHasHold) != 0) add_hold(state, hold(other));
  state.record.flags |= other.record.flags;
  state.record.window = merged;
  trigger_.on_merge(state.words + trigger_word_, other.words + trigger_word_, past_end(state.record, clocks));
}

void PaneMachine::widen_words(State state, const Clocks& clocks) const {
  std::fill_n(state.words, kCountWords, 0);
  trigger_.on_merge(state.words + trigger_word_, nullptr, past_end(state.record, clocks));
}

Firing PaneMachine::poll(State state, const Clocks& clocks) const {
  const TriggerMachine::Moment moment{past_end(state.record, clocks), clocks.processing_time};
  int64_t* const words = state.words + trigger_word_;
  if (closed(state.record) || !trigger_.ready(words, moment)) return {};
  trigger_.on_fire(words, moment);
  const bool finished = trigger_.finished(words);
  Firing firing = fire(state, finished, clocks);
  if (finished) state.record.flags = kClosed;
  firing.removes = finished && strategy_.needs_merging();
  return firing;
}

Firing PaneMachine::on_event_timer(State state, const Clocks& clocks) const {
  if (!expired(state.record.window, clocks)) {
    state.record.flags &= ~kAwaitsEnd;
    return poll(state, clocks);
  }
  Firing firing = closed(state.record) ? Firing() : fire(state, true, clocks);
  firing.removes = true;
  return firing;
}

Firing PaneMachine::fire(State state, bool last, const Clocks& clocks) const {
  using Timing = PaneInfo::Timing;
  std::array<int64_t, kCountWords> none{};
  int64_t* const counts = counts_panes_ ? state.words : none.data();
  const Window window = state.record.window;

  Timing timing = past_end(state.record, clocks) ? Timing::on_time : Timing::early;
  if (window.end <= clocks.output_watermark || counts[kPanesSinceEnd] > 0) timing = Timing::late;
  const Firing firing{
      .emits = (state.record.flags & kHasNew) != 0 ||
               (timing == Timing::on_time && strategy_.on_time_behavior == OnTimeBehavior::fire_always) ||
               (last && strategy_.closing_behavior == ClosingBehavior::fire_always),
      .discards = last || strategy_.accumulation_mode == AccumulationMode::discarding,
      .pane = {.timing = timing,
               .is_first = counts[kPanes] == 0,
               .is_last = last,
               .index = counts[kPanes],
               .on_time_index = timing == Timing::early ? -1 : counts[kPanesSinceEnd]},
      .timestamp = std::min(hold(state), window.max_timestamp())};

  state.record.flags &= ~(kHasNew | kHasHold);
  if (firing.emits) {
    ++counts[kPanes];
    if (timing != Timing::early) ++counts[kPanesSinceEnd];
  }
  return firing;
}

}  // namespace millrace
