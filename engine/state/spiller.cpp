#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/state/spiller.hpp>

#include <algorithm>

namespace millrace {

namespace {

/// Between sweeps an endless job takes input for this many times as long as loading and evicting took.
constexpr int kRestFactor = 2;
/// When evicting gained nothing, the next try waits this many times as long as it took.
constexpr int kFutileFactor = 20;
constexpr size_t kEvictionRounds = 4;

SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

}  // namespace

void announce_spilling(const StageContext& stage) {
  MemoryBudget& memory = stage.job().memory;
  if (!memory.begins_to_spill()) return;
  stage.job().logger.write(LogLevel::info, {},
                           "spilling state to " + job_directory(stage.options()) +
                               " to stay within a --memoryLimit of " + to_string(memory.limit()));
}

void ShardedGroup::refresh() {
  present = away = {};
  has_waiting_input = false;
  for (const auto& shard : shards) {
    (shard->is_away() ? away : present).include(shard->deadlines());
    has_waiting_input |= shard->has_waiting_input();
  }
}

bool ShardedGroup::empty() const {
  return std::all_of(shards.begin(), shards.end(), [](const auto& shard) { return shard->empty(); });
}

ShardedGroups whole_groups(const ShardSetting& setting) {
  ShardedGroups groups;
  for (uint32_t index = 0; index < kKeyGroups; ++index) {
    groups[index].shards.push_back(std::make_unique<Shard>(setting, HashRange{index << kKeyGroupBits, kKeyGroupBits}));
  }
  return groups;
}

void Spiller::run(Step& step, Timestamp previous_watermark) {
  make_room(step);
  if (!is_sweeping() && may_sweep(step) && has_work(step) && rest_left(step).count() <= 0) begin_sweep(step);
  if (!is_sweeping()) return;
  const SteadyTime began = steady_now();
  do {
    admit_guests(step);
    serve_guests(step, previous_watermark);
    make_room(step);
  } while (is_sweeping() && !step.is_over());
  setting_.memory.note_sweeping(steady_now() - began);
  next_sweep_ = setting_.memory.rest_clock() + (kRestFactor * overhead_);
}

SteadyTime::duration Spiller::rest_left(const Step& step) const {
  return step.watermark() == Timestamp::max() ? SteadyTime::duration() : next_sweep_ - setting_.memory.rest_clock();
}

bool Spiller::may_sweep(const Step& step) const {
  return step.watermark() == Timestamp::max() || !setting_.stage.output_is_bounded();
}

bool Spiller::has_work(const Step& step) const {
  return std::any_of(groups_.begin(), groups_.end(),
                     [&](const ShardedGroup& group) { return group.has_waiting_input || group.away.is_due(step); });
}

void Spiller::add_to(Agenda& agenda, const Step& step) const {
  if (!may_sweep(step)) return;
  if (is_sweeping()) {
    agenda.busy = agenda.full = true;
  } else if (has_work(step)) {
    agenda.alarm = steady_now() + rest_left(step);
  } else {
    for (const ShardedGroup& group : groups_) {
      agenda.event_time = std::min(agenda.event_time, group.away.event_time);
      agenda.processing_time = std::min(agenda.processing_time, group.away.processing_time);
    }
  }
}

void Spiller::begin_sweep(const Step& step) {
  announce_spilling(setting_.stage);
  overhead_ = {};
  for (ShardedGroup& group : groups_) {
    for (const auto& shard : group.shards) {
      if (shard->has_waiting_input() || (shard->is_away() && shard->deadlines().is_due(step))) {
        queue_.push_back({&group, shard.get()});
      }
    }
  }
  std::reverse(queue_.begin(), queue_.end());
}

void Spiller::admit_guests(Step& step) {
  const MemoryBudget& memory = setting_.memory;
  size_t taken = 0;
  for (const Guest& guest : guests_) taken += guest.weight;
  const size_t first = guests_.size();
  std::vector<Guest> large;
  for (; !queue_.empty(); queue_.pop_back()) {
    Guest next = queue_.back();
    next.weight = std::min(next.shard->weight(), memory.largest_piece());
    if ((taken += next.weight) > memory.working_set()) break;
    (next.shard->is_too_large() ? large : guests_).push_back(next);
  }
  split(step, large);
  const SteadyTime began = steady_now();
  step.for_each(guests_.size() - first, true,
                [&](NodeContext& /*context*/, size_t i) { guests_[first + i].shard->load(); });
  overhead_ += steady_now() - began;
}

void Spiller::split(Step& step, const std::vector<Guest>& large) {
  std::vector<Shards> parts(large.size());
  step.for_each(large.size(), true, [&](NodeContext& /*context*/, size_t i) { parts[i] = large[i].shard->split(); });
  for (size_t i = large.size(); i-- > 0;) {
    ShardedGroup& group = *large[i].group;
    for (size_t part = parts[i].size(); part-- > 0;) queue_.push_back({&group, parts[i][part].get()});
    const auto whole = std::find_if(group.shards.begin(), group.shards.end(),
                                    [&](const auto& shard) { return shard.get() == large[i].shard; });
    group.shards.insert(group.shards.erase(whole), std::make_move_iterator(parts[i].begin()),
                        std::make_move_iterator(parts[i].end()));
    group.refresh();
  }
}

void Spiller::serve_guests(Step& step, Timestamp previous_watermark) {
  step.for_each(guests_.size(), true, [&](NodeContext& context, size_t i) {
    guests_[i].shard->catch_up({context, step, previous_watermark});
  });
  for (const Guest& guest : guests_) guest.group->refresh();
  const auto has_caught_up = [&](const Guest& guest) {
    return !guest.shard->is_away() && !guest.shard->deadlines().is_due(step);
  };
  if (std::erase_if(guests_, has_caught_up) > 0) next_eviction_ = {};
}

void Spiller::make_room(Step& step) {
  MemoryBudget& memory = setting_.memory;
  if (!memory.is_short() || steady_now() < next_eviction_) return;
  const SteadyTime began = steady_now();
  std::vector<Shard*> loaded;
  for (const ShardedGroup& group : groups_) {
    for (const auto& shard : group.shards) {
      const auto is_this = [&](const Guest& guest) { return guest.shard == shard.get(); };
      if (shard->is_loaded() && std::none_of(guests_.begin(), guests_.end(), is_this)) loaded.push_back(shard.get());
    }
  }
  const size_t round = std::max(setting_.stage.lanes(), (loaded.size() / kEvictionRounds) + 1);
  for (size_t first = 0; !memory.trim() && first < loaded.size(); first += round) {
    step.for_each(std::min(round, loaded.size() - first), true,
                  [&](NodeContext& /*context*/, size_t i) { loaded[first + i]->evict(); });
  }
  for (ShardedGroup& group : groups_) group.refresh();

  const SteadyTime ended = steady_now();
  overhead_ += ended - began;
  if (std::none_of(loaded.begin(), loaded.end(), [](const Shard* shard) { return shard->is_away(); })) {
    next_eviction_ = ended + (kFutileFactor * (ended - began));
  } else {
    announce_spilling(setting_.stage);
  }
}

}  // namespace millrace
