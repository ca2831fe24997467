#pragma once

#include <millrace/windowing/time.hpp>
#include <millrace/windowing/trigger.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace millrace {

/// Runs one trigger for any number of windows. It is immutable; the state of each window is words() integers that the
/// caller owns. They start as zeros, and may be copied and saved as they are.
class TriggerMachine {
 public:
  /// What a trigger can know besides its own state.
  struct Moment {
    /// The watermark is past the window's last instant.
    bool past_end = false;
    /// Processing time. Stages run in order on one clock, so it is the synchronized processing time too.
    Timestamp now;
  };

  /// `merging`: whether windows may merge, which can bring a finished part of a trigger back to life.
  TriggerMachine(const Trigger& trigger, bool merging);

  size_t words() const { return root_.words_end; }
  /// Whether the end of a window, an element before that end, or the clock can make the trigger ready.
  bool watches_watermark() const { return watches_watermark_; }
  bool watches_elements() const { return watches_elements_; }
  bool watches_clock() const { return !deadline_words_.empty(); }

  void on_element(int64_t* state, Timestamp now, int64_t count = 1) const { on_element(root_, state, now, count); }
  bool ready(const int64_t* state, Moment moment) const { return ready(root_, state, moment); }
  /// Requires ready().
  void on_fire(int64_t* state, Moment moment) const { on_fire(root_, state, moment); }
  bool finished(const int64_t* state) const { return finished(root_, state); }
  /// Makes `state` that of a merged window. `other` is the second part, or null if the window only grew.
  void on_merge(int64_t* state, const int64_t* other, bool past_end) const { on_merge(root_, state, other, past_end); }
  /// The earliest deadline that the clock is not yet past, or Timestamp::max().
  Timestamp next_deadline(const int64_t* state, Timestamp now) const;

 private:
  /// The words of a node and its descendants are [word, words_end). A node that can finish owns the first of them.
  struct Node {
    Trigger::Kind kind = Trigger::Kind::default_trigger;
    bool owns_word = false;
    size_t word = 0;
    size_t words_end = 0;
    int64_t count = 0;
    std::vector<Trigger::TimeStep> time_steps;
    std::vector<Node> children;
  };

  Node compile(const Trigger& trigger, size_t word);
  void on_element(const Node& node, int64_t* state, Timestamp now, int64_t count) const;
  void on_fire(const Node& node, int64_t* state, Moment moment) const;
  static bool ready(const Node& node, const int64_t* state, Moment moment);
  static bool finished(const Node& node, const int64_t* state);
  static void on_merge(const Node& node, int64_t* state, const int64_t* other, bool past_end);
  static void reset(const Node& node, int64_t* state);
  /// The child of AfterEach or of AfterWatermark whose turn it is.
  static const Node& current_child(const Node& node, const int64_t* state);

  bool merging_;
  bool watches_watermark_ = false;
  bool watches_elements_ = false;
  std::vector<size_t> deadline_words_;
  Node root_;
};

}  // namespace millrace
