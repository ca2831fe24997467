#include <millrace/windowing/trigger_machine.hpp>

#include <algorithm>

namespace millrace {
namespace {

using Kind = Trigger::Kind;

// A word is zero at first, positive while it holds a count or a deadline, or one of these marks.
constexpr int64_t kFinished = -1;
constexpr int64_t kLatePhase = -2;

int64_t deadline_word(Timestamp deadline) { return (deadline - Timestamp::min()).count() + 1; }
Timestamp deadline_in(int64_t word) { return Timestamp::min() + Duration(word - 1); }

Timestamp deadline_after(Timestamp time, const std::vector<Trigger::TimeStep>& steps) {
  for (const Trigger::TimeStep& step : steps) {
    if (step.kind == Trigger::TimeStep::Kind::delay) {
      time = time + step.amount;
    } else {
      const Duration rest = (step.offset - time) % step.amount;
      time = time + (rest < Duration(0) ? rest + step.amount : rest);
    }
  }
  return time;
}

}  // namespace

TriggerMachine::TriggerMachine(const Trigger& trigger, bool merging) : merging_(merging), root_(compile(trigger, 0)) {}

TriggerMachine::Node TriggerMachine::compile(const Trigger& trigger, size_t word) {
  Node node{.kind = trigger.kind(), .word = word, .count = trigger.count(), .time_steps = trigger.time_steps()};
  if (node.kind == Kind::after_synchronized_processing_time) node.kind = Kind::after_processing_time;
  const Kind kind = node.kind;
  watches_watermark_ |= kind == Kind::default_trigger || kind == Kind::after_watermark;
  watches_elements_ |= kind == Kind::after_count || kind == Kind::after_processing_time || kind == Kind::always;
  if (kind == Kind::after_processing_time) deadline_words_.push_back(word);

  node.owns_word = kind == Kind::after_watermark || trigger.may_finish();
  node.words_end = word + (node.owns_word ? 1 : 0);
  for (const Trigger& child : trigger.children()) {
    node.children.push_back(compile(child, node.words_end));
    node.words_end = node.children.back().words_end;
  }
  return node;
}

bool TriggerMachine::finished(const Node& node, const int64_t* state) {
  return node.owns_word && state[node.word] == kFinished;
}

void TriggerMachine::reset(const Node& node, int64_t* state) {
  std::fill(state + node.word, state + node.words_end, 0);
}

const TriggerMachine::Node& TriggerMachine::current_child(const Node& node, const int64_t* state) {
  if (node.kind == Kind::after_watermark) return node.children[state[node.word] == kLatePhase ? 1 : 0];
  return *std::find_if(node.children.begin(), node.children.end() - 1,
                       [&](const Node& child) { return !finished(child, state); });
}

void TriggerMachine::on_element(const Node& node, int64_t* state, Timestamp now, int64_t count) const {
  if (node.kind == Kind::after_count) {
    if (state[node.word] != kFinished) state[node.word] += count;
  } else if (node.kind == Kind::after_processing_time) {
    if (state[node.word] == 0) state[node.word] = deadline_word(deadline_after(now, node.time_steps));
  } else if (!merging_ && !node.children.empty() &&
             (node.kind == Kind::after_watermark || node.kind == Kind::after_each)) {
    on_element(current_child(node, state), state, now, count);
  } else {
    for (const Node& child : node.children) on_element(child, state, now, count);
  }
}

bool TriggerMachine::ready(const Node& node, const int64_t* state, Moment moment) {
  // A finished child counts as ready for AfterFirst and AfterAll; no other parent asks one.
  if (finished(node, state)) return true;
  const auto child_ready = [&](const Node& child) { return ready(child, state, moment); };
  switch (node.kind) {
    case Kind::default_trigger:
      return moment.past_end;
    case Kind::after_watermark:
      if (moment.past_end && state[node.word] != kLatePhase) return true;
      return !node.children.empty() && child_ready(current_child(node, state));
    case Kind::after_count:
      return state[node.word] >= node.count;
    case Kind::after_processing_time:
      return state[node.word] > 0 && moment.now > deadline_in(state[node.word]);
    case Kind::after_each:
      return child_ready(current_child(node, state));
    case Kind::after_all:
      return std::all_of(node.children.begin(), node.children.end(), child_ready);
    case Kind::always:
      return true;
    default:
      return std::any_of(node.children.begin(), node.children.end(), child_ready);
  }
}

void TriggerMachine::on_fire(const Node& node, int64_t* state, Moment moment) const {
  if (finished(node, state)) return;
  const std::vector<Node>& children = node.children;
  const auto forget_progress = [state](const Node& part) {
    std::replace_if(state + part.word, state + part.words_end, [](int64_t word) { return word > 0; }, 0);
  };
  bool finishes = true;
  switch (node.kind) {
    case Kind::after_watermark:
      if (moment.past_end && state[node.word] != kLatePhase) {
        reset(node, state);
        state[node.word] = children.size() == 2 ? kLatePhase : kFinished;
      } else {
        reset(current_child(node, state), state);
      }
      return;
    case Kind::repeatedly:
      on_fire(children[0], state, moment);
      if (finished(children[0], state)) reset(children[0], state);
      return;
    case Kind::after_first:
    case Kind::after_all:
      for (const Node& child : children) {
        if (ready(child, state, moment)) on_fire(child, state, moment);
      }
      forget_progress(node);
      break;
    case Kind::after_each:
      on_fire(current_child(node, state), state, moment);
      // Where windows merge, every child saw this pane's elements.
      if (merging_) forget_progress(node);
      finishes = finished(children.back(), state);
      break;
    case Kind::or_finally: {
      const bool ends = ready(children[1], state, moment);
      on_fire(children[ends ? 1 : 0], state, moment);
      finishes = ends || finished(children[0], state);
      if (finishes) forget_progress(node);
      break;
    }
    default:
      break;
  }
  if (finishes && node.owns_word) state[node.word] = kFinished;
}

void TriggerMachine::on_merge(const Node& node, int64_t* state, const int64_t* other, bool past_end) {
  const std::vector<Node>& children = node.children;
  bool all_finished = true;
  bool any_finished = false;
  for (const Node& child : children) {
    if (node.kind == Kind::after_each && !all_finished) {
      reset(child, state);
      continue;
    }
    on_merge(child, state, other, past_end);
    all_finished = all_finished && finished(child, state);
    any_finished = any_finished || finished(child, state);
  }
  if (!node.owns_word) return;

  int64_t& word = state[node.word];
  const int64_t theirs = other != nullptr ? other[node.word] : 0;
  switch (node.kind) {
    case Kind::after_watermark:
      if (past_end && word != 0 && (other == nullptr || theirs != 0)) break;
      word = 0;
      if (children.size() == 2) reset(children[1], state);
      break;
    case Kind::after_count:
      word = word == kFinished || theirs == kFinished ? kFinished : word + theirs;
      break;
    case Kind::after_processing_time:
      if (word == 0 || (theirs != 0 && theirs < word)) word = theirs;
      break;
    case Kind::after_all:
    case Kind::after_each:
      word = all_finished ? kFinished : 0;
      break;
    default:
      word = any_finished ? kFinished : 0;
  }
}

Timestamp TriggerMachine::next_deadline(const int64_t* state, Timestamp now) const {
  Timestamp next = Timestamp::max();
  for (const size_t word : deadline_words_) {
    if (state[word] > 0 && deadline_in(state[word]) >= now) next = std::min(next, deadline_in(state[word]));
  }
  return next;
}

}  // namespace millrace
