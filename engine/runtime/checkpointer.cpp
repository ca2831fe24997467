#include <millrace/engine/checkpoint/signature_notes.hpp>
#include <millrace/engine/runtime/checkpointer.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace millrace {

namespace {

constexpr Duration kDefaultInterval = std::chrono::seconds(1);
/// Checkpoints come less often than asked if their pauses would take more than one part in this many of the time.
constexpr int kPauseShare = 20;

bool is_saved(const PlanNode& node) { return node.stage || node.event_time; }

StateSignature signature_of(const PlanNode& node) {
  if (!node.stage) return {{"kind", "event time"}};
  StateSignature signature = node.stage->signature();
  // A payload is absent where it does not matter to the state.
  signature.try_emplace("settings", node.transform->payload);
  signature.try_emplace("input", node.bounded ? "finite" : "endless");
  return signature;
}

std::optional<std::string> difference(const StateSignature& before, const StateSignature& now) {
  for (const auto& [aspect, value] : before) {
    if (aspect.starts_with(kNoteAspect)) continue;
    const auto found = now.find(aspect);
    if (found == now.end() && aspect.starts_with(kCellAspect)) return fmt::format("its {} is gone", aspect);
    if (found == now.end()) return "it is another kind of transform now";
    if (found->second != value) return fmt::format(R"(its {} was "{}" and is now "{}")", aspect, value, found->second);
  }
  for (const auto& [aspect, value] : now) {
    const bool may_be_new = aspect.starts_with(kCellAspect) || aspect.starts_with(kNoteAspect);
    if (!may_be_new && !before.contains(aspect)) return "it is another kind of transform now";
  }
  return std::nullopt;
}

/// Whether an edit that drops its state would lose anything.
bool holds_data(const SavedNode& node) {
  return node.signature.contains(kDataInSegmentsNote) ? !node.state.segments.empty() : node.holds_state();
}

std::optional<std::string_view> change_of_values(const SavedNode& old, const StateSignature& now) {
  const auto differs = [&](const std::string& note) {
    return old.signature.contains(note) && now.contains(note) && old.signature.at(note) != now.at(note);
  };
  if (differs(kValuesNote)) return "has other values than the job began with";
  if (differs(kOrderNote) && old.holds_state()) return "is not read to its end, and has its values in another order";
  return std::nullopt;
}

/// A saved stage that reads finite input for `node`.
const PlanNode* finite_source_of(const PlanNode& node, const std::set<std::string_view>& saved) {
  for (const PlanInput& input : node.inputs) {
    for (const PlanNode* producer : input.producers) {
      if (!producer->bounded) continue;
      if (producer->stage && saved.contains(producer->transform->name)) return producer;
      if (const PlanNode* further = finite_source_of(*producer, saved)) return further;
    }
  }
  return nullptr;
}

/// An operator may judge what is late, and gets elements before its first visit.
void follow_inputs(PlanNode& node) {
  node.input_watermark = Timestamp::max();
  for (const PlanInput& input : node.inputs) node.input_watermark = std::min(node.input_watermark, input.watermark());
  if (!node.bounded || node.input_watermark == Timestamp::max()) node.output_watermark = node.input_watermark;
}

uint64_t size_of(const SavedState& state) {
  uint64_t bytes = state.bytes.size();
  for (const SegmentPtr& segment : state.segments) bytes += segment->size();
  return bytes;
}

void run_action(const std::string& name, const std::function<void()>& action) {
  try {
    if (action) action();
  } catch (const std::exception& error) {
    throw JobError(name, error.what());
  }
}

}  // namespace

Checkpointer::Checkpointer(JobServices& job, Plan& plan)
    : job_(job),
      plan_(plan),
      directory_(job.files, job_directory(job.options), job.segments),
      wake_(job.loop.make_waker([] {})) {
  if (job.options.reset) directory_.forget();
  const std::optional<Manifest> saved = directory_.read();
  if (saved) check_fit(*saved);
  job.segments.remove_unused_files();
  job.logger.write(
      LogLevel::info, {},
      fmt::format("{} {}", saved ? "resuming from the checkpoint in" : "starting afresh, with checkpoints in",
                  job_directory(job.options)));
  if (saved) restore(*saved);
}

Checkpointer::~Checkpointer() { wait(); }

void Checkpointer::check_fit(const Manifest& saved) const {
  std::map<std::string_view, const PlanNode*> nodes;
  for (const PlanNode& node : plan_.nodes()) {
    if (is_saved(node)) nodes.emplace(node.transform->name, &node);
  }
  std::set<std::string_view> saved_names;
  for (const SavedNode& old : saved.nodes) saved_names.insert(old.name);
  const auto check_misses_nothing = [&](const PlanNode& node, const std::string& novelty) {
    if (const PlanNode* source = node.stage ? finite_source_of(node, saved_names) : nullptr) {
      directory_.refuse(fmt::format(R"("{}" {}, and would miss what "{}" has read already)", node.transform->name,
                                    novelty, source->transform->name));
    }
  };
  for (const SavedNode& old : saved.nodes) {
    const auto found = nodes.find(old.name);
    const StateSignature now = found == nodes.end() ? old.signature : signature_of(*found->second);
    const auto change = difference(old.signature, now);
    if (const auto news = change ? std::nullopt : change_of_values(old, now)) {
      directory_.refuse(
          fmt::format(R"("{}" {} (a Create that may_vary() goes on with what it has read))", old.name, *news));
    }
    if (change && !holds_data(old)) check_misses_nothing(*found->second, "has changed (" + *change + ")");
    if (!holds_data(old) || old.signature.contains("kind")) continue;
    if (found == nodes.end()) {
      directory_.refuse(fmt::format(R"(it holds state of "{}", and this pipeline has no such transform)", old.name));
    }
    if (change) {
      directory_.refuse(fmt::format(R"(it holds state of "{}", but {})", old.name, *change));
    }
  }
  for (const auto& [name, node] : nodes) {
    if (!saved_names.contains(name)) check_misses_nothing(*node, "is new");
  }
}

void Checkpointer::restore(const Manifest& saved) {
  job_.resume(saved.job_id, saved.next_split);
  job_.rejects.restore(saved.rejects);
  for (PlanNode& node : plan_.nodes()) {
    if (!is_saved(node)) follow_inputs(node);
    const auto old = std::find_if(saved.nodes.begin(), saved.nodes.end(),
                                  [&](const SavedNode& other) { return other.name == node.transform->name; });
    if (!is_saved(node) || old == saved.nodes.end() || difference(old->signature, signature_of(node))) continue;
    node.input_watermark = old->input_watermark;
    node.output_watermark = old->output_watermark;
    run_guarded(*node.contexts[0], [&] {
      if (node.stage) {
        Step step(job_, node);
        node.stage->restore(step, old->state);
      } else if (node.event_time) {
        Decoder in(old->state.bytes.view());
        node.event_time->restore(in);
      }
    });
    if (job_.is_stopping()) throw Unwind();
  }
}

std::optional<SteadyTime> Checkpointer::deadline() const {
  if (writing_) return std::nullopt;
  if (job_.wants_checkpoint) return SteadyTime();
  return has_news_ ? std::optional(next_) : std::nullopt;
}

void Checkpointer::note_drain() {
  for (const PlanNode& node : plan_.nodes()) {
    if (!node.bounded) before_drain_.try_emplace(&node, node.input_watermark, node.output_watermark);
  }
}

void Checkpointer::begin() {
  wait();
  began_ = std::chrono::steady_clock::now();
  gathered_ = {.job_id = job_.id(), .learned = job_.learned};
}

void Checkpointer::save(PlanNode& node, Step::Purpose purpose) {
  if (!is_saved(node)) return;
  SavedNode& saved = gathered_.nodes.emplace_back(
      SavedNode{node.transform->name, signature_of(node), node.input_watermark, node.output_watermark});
  if (const auto earlier = before_drain_.find(&node); earlier != before_drain_.end()) {
    std::tie(saved.input_watermark, saved.output_watermark) = earlier->second;
  }
  if (node.event_time) {
    node.event_time->save(saved.state.bytes);
  } else {
    Step step(job_, node, purpose);
    node.stage->save(step, saved.state);
  }
}

bool Checkpointer::submit() {
  gathered_.next_split = job_.next_split_id();
  job_.rejects.save(gathered_.rejects);
  const std::vector<const SavedState*> states = gathered_.states();
  const bool commits =
      std::any_of(states.begin(), states.end(), [](const auto* state) { return !!state->after_durable; });

  const auto pause = std::chrono::steady_clock::now() - began_;
  next_ = began_ + std::max<SteadyTime::duration>(job_.options.checkpoint_interval.value_or(kDefaultInterval),
                                                  kPauseShare * pause);
  job_.logger.write(
      LogLevel::debug, {},
      fmt::format("checkpoint: paused for {:.3f} ms", std::chrono::duration<double, std::milli>(pause).count()));
  // The next one records that the commit is done.
  has_news_ = commits;
  job_.wants_checkpoint = false;
  writing_ = true;
  writer_ = std::thread([this, manifest = std::move(gathered_), began = began_, pause] {
    try {
      write(manifest);
      note_written(manifest, began, pause);
      for (const SavedNode& node : manifest.nodes) run_action(node.name, node.state.housekeeping);
    } catch (...) {
      job_.fail(std::current_exception());
    }
    writing_ = false;
    wake_();
  });
  return commits;
}

void Checkpointer::write(const Manifest& manifest) {
  for (const SavedNode& node : manifest.nodes) run_action(node.name, node.state.before_durable);
  run_action("checkpoint", [&] { directory_.write(manifest); });
  for (const SavedNode& node : manifest.nodes) run_action(node.name, node.state.after_durable);
  run_action("rejects", manifest.rejects.after_durable);
}

void Checkpointer::note_written(const Manifest& manifest, SteadyTime began, Seconds pause) {
  const std::lock_guard lock(mutex_);
  written_ = {.count = written_.count + 1,
              .completed = std::chrono::system_clock::now(),
              .pause = pause,
              .duration = std::chrono::steady_clock::now() - began};
  for (const SavedNode& node : manifest.nodes) written_.bytes += written_bytes_[node.name] = size_of(node.state);
}

void Checkpointer::report_status(JobStatus& status) const {
  const std::lock_guard lock(mutex_);
  status.checkpoints = written_;
  for (size_t i = 0; i < status.nodes.size(); ++i) {
    const auto saved = written_bytes_.find(plan_.nodes()[i].transform->name);
    if (saved != written_bytes_.end()) status.nodes[i].saved_bytes = saved->second;
  }
}

void Checkpointer::wait() {
  if (writer_.joinable()) writer_.join();
}

}  // namespace millrace
