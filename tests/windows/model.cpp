// The reference for groupings: maps, whole scans and an object for each part of a trigger. Nothing here is meant to be
// quick.

#include "windows/scenario.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace scenario {

namespace {

using Kind = mr::Trigger::Kind;
using Timing = mr::PaneInfo::Timing;

struct Now {
  bool window_ended;
  int64_t clock;
  bool merging;
};

/// A trigger with its state.
struct Part {
  explicit Part(const mr::Trigger& from) : trigger(&from), kind(from.kind()) {
    for (const mr::Trigger& child : from.children()) parts.emplace_back(child);
  }

  const mr::Trigger* trigger;
  Kind kind;
  std::vector<Part> parts;
  bool done = false;
  bool in_late_phase = false;
  int64_t seen = 0;
  std::optional<int64_t> deadline;

  void restart() { *this = Part(*trigger); }
  void forget() {
    seen = 0;
    deadline.reset();
    for (Part& part : parts) part.forget();
  }
  template <class Test>
  bool any(Test test) const {
    return test(*this) || std::any_of(parts.begin(), parts.end(), [&](const Part& part) { return part.any(test); });
  }
  size_t turn() const {
    if (kind == Kind::after_watermark) return in_late_phase ? 1 : 0;
    size_t index = 0;
    while (parts.at(index).done) ++index;
    return index;
  }
  size_t parts_done() const {
    return std::count_if(parts.begin(), parts.end(), [](const Part& p) { return p.done; });
  }

  void see_element(Now now) {
    if (done && parts.empty()) return;
    ++seen;
    if (kind == Kind::after_processing_time && !deadline) {
      int64_t time = now.clock;
      for (const mr::Trigger::TimeStep& step : trigger->time_steps()) {
        if (step.kind == mr::Trigger::TimeStep::Kind::delay) time += step.amount.count();
        while (step.kind == mr::Trigger::TimeStep::Kind::align &&
               (time - step.offset.millis()) % step.amount.count() != 0)
          ++time;
      }
      deadline = time;
    }
    const bool takes_turns = kind == Kind::after_watermark || kind == Kind::after_each;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (now.merging || !takes_turns || i == turn()) parts[i].see_element(now);
    }
  }

  bool is_ready(Now now) const {
    if (kind == Kind::default_trigger) return now.window_ended;
    if (kind == Kind::always || kind == Kind::never) return kind == Kind::always;
    if (kind == Kind::after_count) return seen >= trigger->count();
    if (kind == Kind::after_processing_time) return deadline && now.clock > *deadline;
    if (kind == Kind::after_watermark && in_late_phase) return parts[1].is_ready(now);
    if (kind == Kind::after_watermark) return now.window_ended || (!parts.empty() && parts[0].is_ready(now));
    if (kind == Kind::after_each) return parts[turn()].is_ready(now);
    const size_t ready =
        std::count_if(parts.begin(), parts.end(), [&](const Part& part) { return part.done || part.is_ready(now); });
    return kind == Kind::after_all ? ready == parts.size() : ready > 0;
  }

  void fire(Now now) {
    if (kind == Kind::default_trigger || kind == Kind::always) return;
    if (kind == Kind::repeatedly) {
      parts[0].fire(now);
      if (parts[0].done) parts[0].restart();
    } else if (kind == Kind::after_watermark && (in_late_phase || !now.window_ended)) {
      parts[turn()].restart();
    } else if (kind == Kind::after_watermark) {
      restart();
      (parts.size() == 2 ? in_late_phase : done) = true;
    } else if (kind == Kind::after_each) {
      parts[turn()].fire(now);
      if (now.merging) forget();
      done = parts_done() == parts.size();
    } else if (kind == Kind::or_finally) {
      const bool ends = parts[1].is_ready(now);
      parts[ends ? 1 : 0].fire(now);
      done = ends || parts[0].done;
    } else {
      for (Part& part : parts) {
        if (!part.done && part.is_ready(now)) part.fire(now);
      }
      done = true;
    }
    if (done) forget();
  }

  /// The state of a window that is made of windows with these states.
  static Part merged(const std::vector<const Part*>& sources, Now now) {
    Part result(*sources[0]->trigger);
    for (size_t i = 0; i < result.parts.size(); ++i) {
      if (result.kind == Kind::after_each && result.parts_done() < i) break;
      std::vector<const Part*> parts;
      for (const Part* source : sources) parts.push_back(&source->parts[i]);
      result.parts[i] = merged(parts, now);
    }
    size_t done = 0;
    size_t late = 0;
    for (const Part* source : sources) {
      done += source->done ? 1 : 0;
      late += source->in_late_phase ? 1 : 0;
      result.seen += source->seen;
      if (source->deadline) result.deadline = std::min(*source->deadline, result.deadline.value_or(INT64_MAX));
    }
    if (result.kind == Kind::after_watermark) {
      result.done = now.window_ended && done == sources.size();
      result.in_late_phase = now.window_ended && late == sources.size();
      if (!result.in_late_phase && result.parts.size() == 2) result.parts[1].restart();
    } else if (result.parts.empty()) {
      result.done = done > 0;
      if (result.done) result.forget();
    } else if (result.kind == Kind::after_all || result.kind == Kind::after_each) {
      result.done = result.parts_done() == result.parts.size();
    } else if (result.kind != Kind::repeatedly) {
      result.done = result.parts_done() > 0;
    }
    return result;
  }
};

/// One key in one window.
struct Cell {
  mr::Window window;
  Part trigger;
  std::vector<int64_t> values;
  bool has_new = false;
  /// The timestamps of the new elements that came in time to hold the watermark.
  std::vector<int64_t> holding;
  std::vector<Timing> emitted;
  bool touched = false;
};

class Model {
 public:
  explicit Model(const mr::WindowingStrategy& strategy) : strategy_(strategy) {}

  Outcome run(const std::vector<Event>& events) {
    for (; event_ < events.size(); ++event_) {
      const Event& event = events[event_];
      if (event.kind == Event::Kind::elements) add(event.elements);
      if (event.kind == Event::Kind::watermark) move_watermark(event.time);
      if (event.kind == Event::Kind::clock) move_clock(event.time);
      int64_t held = input_;
      for_each_cell([&](const std::string&, Cell& cell) { held = std::min(held, hold(cell).value_or(held)); });
      output_ = std::max(output_, held);
    }
    move_watermark(mr::Timestamp::max().millis());
    return outcome_;
  }

 private:
  static int64_t last_instant(mr::Window window) { return window.end.millis() - 1; }
  bool expired(mr::Window window) const {
    return std::min(last_instant(window) + strategy_.allowed_lateness.count(), last_instant(mr::Window::global())) <
           input_;
  }
  Now now(mr::Window window) const { return {input_ > last_instant(window), clock_, strategy_.window_fn.is_merging()}; }

  template <class Visit>
  void for_each_cell(Visit visit) {
    for (auto& [key, cells] : keys_) {
      for (Cell& cell : cells) visit(key, cell);
      std::erase_if(cells, [&](const Cell& cell) {
        return expired(cell.window) || (cell.trigger.done && now(cell.window).merging);
      });
    }
  }

  std::optional<int64_t> hold(const Cell& cell) const {
    if (cell.holding.empty()) return std::nullopt;
    const auto [earliest, latest] = std::minmax_element(cell.holding.begin(), cell.holding.end());
    if (strategy_.timestamp_combiner == mr::TimestampCombiner::end_of_window) return last_instant(cell.window);
    return strategy_.timestamp_combiner == mr::TimestampCombiner::earliest ? *earliest : *latest;
  }

  void add(const std::vector<Element>& elements) {
    for (const Element& element : elements) {
      std::vector<mr::Window> windows;
      strategy_.window_fn.assign(mr::Timestamp::from_millis(element.time), windows);
      for (const mr::Window window : windows) {
        Cell* cell = expired(window) ? nullptr : &cell_for(keys_[element.key], window);
        if (cell == nullptr || cell->trigger.done) {
          outcome_.rejected.push_back(element.value);
          continue;
        }
        cell->values.push_back(element.value);
        cell->has_new = cell->touched = true;
        const bool at_end = strategy_.timestamp_combiner == mr::TimestampCombiner::end_of_window;
        if (!now(cell->window).window_ended && (at_end || element.time >= output_))
          cell->holding.push_back(element.time);
        cell->trigger.see_element(now(cell->window));
      }
    }
    for_each_cell([&](const std::string& key, Cell& cell) {
      if (std::exchange(cell.touched, false)) ask(key, cell);
    });
  }

  /// The cells stay sorted by the start of their windows, then the end.
  Cell& cell_for(std::vector<Cell>& cells, mr::Window window) {
    const auto first_after = [&] {
      return std::partition_point(cells.begin(), cells.end(), [&](const Cell& cell) {
        return std::pair(cell.window.start, cell.window.end) <= std::pair(window.start, window.end);
      });
    };
    const mr::WindowFn& fn = strategy_.window_fn;
    std::vector<Cell> sources;
    for (;;) {
      auto part = first_after();
      const auto joins = [&](mr::Window a, mr::Window b) {
        return a == b || (fn.is_merging() && fn.should_merge(a, b));
      };
      if (part != cells.begin() && joins(part[-1].window, window)) {
        --part;
      } else if (part == cells.end() || !joins(window, part->window)) {
        break;
      }
      window = {std::min(window.start, part->window.start), std::max(window.end, part->window.end)};
      if (sources.empty() && window == part->window) return *part;
      sources.push_back(*part);
      cells.erase(part);
    }

    Cell cell{window, Part(strategy_.trigger)};
    for (size_t i = 0; i < sources.size(); ++i) {
      const Cell& source = sources[i];
      cell.values.insert(cell.values.end(), source.values.begin(), source.values.end());
      cell.holding.insert(cell.holding.end(), source.holding.begin(), source.holding.end());
      if (source.window == window) cell.emitted = source.emitted;
      cell.trigger = i == 0 ? source.trigger : Part::merged({&cell.trigger, &source.trigger}, now(window));
    }
    if (sources.size() == 1) cell.trigger = Part::merged({&cell.trigger}, now(window));
    return *cells.insert(first_after(), cell);
  }

  void move_watermark(int64_t to) {
    const int64_t from = std::exchange(input_, to);
    for_each_cell([&](const std::string& key, Cell& cell) {
      const bool watches = cell.trigger.any(
          [](const Part& part) { return part.kind == Kind::after_watermark || part.kind == Kind::default_trigger; });
      if (expired(cell.window)) {
        if (!cell.trigger.done) emit(key, cell, true);
      } else if (watches && from <= last_instant(cell.window) && last_instant(cell.window) < to) {
        ask(key, cell);
      }
    });
  }

  void move_clock(int64_t to) {
    const int64_t from = std::exchange(clock_, to);
    for_each_cell([&](const std::string& key, Cell& cell) {
      if (cell.trigger.any(
              [&](const Part& part) { return part.deadline && from <= *part.deadline && *part.deadline < to; })) {
        ask(key, cell);
      }
    });
  }

  void ask(const std::string& key, Cell& cell) {
    if (cell.trigger.done || !cell.trigger.is_ready(now(cell.window))) return;
    cell.trigger.fire(now(cell.window));
    emit(key, cell, cell.trigger.done);
  }

  void emit(const std::string& key, Cell& cell, bool last) {
    const auto index = static_cast<int64_t>(cell.emitted.size());
    const int64_t not_early = index - std::count(cell.emitted.begin(), cell.emitted.end(), Timing::early);
    Timing timing = Timing::on_time;
    if (output_ > last_instant(cell.window) || not_early > 0) {
      timing = Timing::late;
    } else if (input_ <= last_instant(cell.window)) {
      timing = Timing::early;
    }
    if (cell.has_new || (timing == Timing::on_time && strategy_.on_time_behavior == mr::OnTimeBehavior::fire_always) ||
        (last && strategy_.closing_behavior == mr::ClosingBehavior::fire_always)) {
      std::sort(cell.values.begin(), cell.values.end());
      const mr::PaneInfo info{timing, index == 0, last, index, timing == Timing::early ? -1 : not_early};
      const auto timestamp = mr::Timestamp::from_millis(hold(cell).value_or(last_instant(cell.window)));
      outcome_.panes.push_back({event_, key, cell.window, info, timestamp, cell.values});
      cell.emitted.push_back(timing);
    }
    cell.has_new = false;
    cell.holding.clear();
    if (strategy_.accumulation_mode == mr::AccumulationMode::discarding) cell.values.clear();
  }

  const mr::WindowingStrategy& strategy_;
  std::map<std::string, std::vector<Cell>> keys_;
  int64_t input_ = mr::Timestamp::min().millis();
  int64_t output_ = input_;
  int64_t clock_ = 0;
  size_t event_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome run_on_model(const Scenario& scenario) { return Model(scenario.strategy).run(scenario.events); }

}  // namespace scenario
