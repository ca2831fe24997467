#include <millrace/connectors/text/record_inbox.hpp>
#include <millrace/connectors/text/shard_files.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace millrace {
namespace {

/// Takes records into files. The kinds of sink below differ in when they seal them.
class ShardSink : public Stage {
 public:
  ShardSink(const StageContext& context, const WritePlan& plan, RecordInbox::Options filing)
      : names_(plan.prefix, plan.options, plan.is_bounded),
        inbox_(plan.format, std::move(filing), context.lanes()),
        files_(context, plan, names_) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }
  void start() override { files_.start(); }

 protected:
  RecordInbox& inbox() { return inbox_; }
  ShardFiles& files() { return files_; }

 private:
  ShardNames names_;
  RecordInbox inbox_;
  ShardFiles files_;
};

/// Seals everything when the job ends. It saves only its files.
class FiniteSink final : public ShardSink {
 public:
  FiniteSink(const StageContext& context, const WritePlan& plan)
      : ShardSink(context, plan,
                  {.filing = plan.options.is_windowed ? RecordInbox::Filing::by_window : RecordInbox::Filing::none,
                   .shards = plan.options.shards}),
        certain_shards_(plan.options.is_windowed ? 0 : plan.options.shards) {}

  void run(Step& step) override {
    inbox().take([&](const RecordInbox::Run& run) { files().add({run.window}, run.shard, run.bytes, step); });
    if (step.watermark() < Timestamp::max()) return;
    for (size_t shard = 0; shard < certain_shards_; ++shard) files().add({}, shard, "", step);
    files().flush(step);
  }

  void prepare() override {
    files().seal_all();
    files().prepare();
  }
  void commit() override { files().commit(); }

  void save(Step& step, SavedState& state) override { files().save(step, state); }
  void restore(Step& /*step*/, const SavedState& state) override {
    Decoder in(state.bytes.view());
    files().restore(in);
  }

 private:
  /// These exist even if they are empty.
  size_t certain_shards_;
};

/// Seals the files of endless input by size and by age. While it has files, it saves when the open ones are due in
/// milliseconds and the size of the largest as varints, then the files.
class RollingSink final : public ShardSink {
 public:
  RollingSink(const StageContext& context, const WritePlan& plan)
      : ShardSink(context, plan, {.shards = plan.options.shards}),
        context_(context),
        max_size_(plan.options.roll_size.value_or(kDefaultRollSize)),
        max_age_(plan.options.roll_interval.value_or(kDefaultRollInterval)),
        sizes_(plan.options.shards) {}

  void run(Step& step) override {
    inbox().take([&](const RecordInbox::Run& run) {
      if (due_ == Timestamp::max()) due_ = step.now() + max_age_;
      files().add({}, run.shard, run.bytes, step);
      sizes_[run.shard] += run.bytes.size();
      if (sizes_[run.shard] >= max_size_ && run.ends_record) roll(step);
    });
    if (step.now() >= due_ || step.watermark() == Timestamp::max() || step.is_last_checkpoint()) roll(step);
  }

  Agenda agenda() const override { return {.processing_time = due_ == Timestamp::max() ? due_ : due_ - Duration(1)}; }

  void save(Step& step, SavedState& state) override {
    if (files().is_empty()) return;
    state.bytes.varint(static_cast<uint64_t>(due_.millis()));
    state.bytes.varint(*std::max_element(sizes_.begin(), sizes_.end()));
    files().save(step, state);
  }

  void restore(Step& step, const SavedState& state) override {
    if (state.bytes.size() == 0) return;
    Decoder in(state.bytes.view());
    const Timestamp due = Timestamp::from_millis(static_cast<int64_t>(in.varint()));
    sizes_.assign(sizes_.size(), in.varint());
    files().restore(in);
    // The interval may have been shortened since.
    if (files().is_open({})) due_ = std::min(due, step.now() + max_age_);
  }

 private:
  void roll(Step& step) {
    if (!files().is_open({})) return;
    const PaneInfo pane{.timing = PaneInfo::Timing::on_time, .index = std::max(step.now().millis(), last_index_ + 1)};
    last_index_ = files().seal({}, pane, step);
    std::fill(sizes_.begin(), sizes_.end(), 0);
    due_ = Timestamp::max();
    context_.on_lane(0).request_checkpoint();
  }

  StageContext context_;
  uint64_t max_size_;
  Duration max_age_;
  /// Of the records in each open shard, before compression.
  std::vector<uint64_t> sizes_;
  Timestamp due_ = Timestamp::max();
  int64_t last_index_ = -1;
};

/// Seals a window of endless input when the watermark passes it, and its early and late results at each checkpoint.
/// While it has any windows, it saves their count, each with the index of its next pane as a varint, then the files.
class WindowedSink final : public ShardSink {
 public:
  WindowedSink(const StageContext& context, const WritePlan& plan)
      : ShardSink(context, plan,
                  {.filing = RecordInbox::Filing::by_window,
                   .shards = plan.options.shards,
                   .expiring = context.input_windowing()}),
        windowing_(context.input_windowing()) {}

  void run(Step& step) override {
    inbox().take([&](const RecordInbox::Run& run) {
      files().add({run.window, run.is_early}, run.shard, run.bytes, step);
      next_panes_.try_emplace(run.window, 0);
    });
    if (step.watermark() > watermark_) close_windows(step);
    watermark_ = step.watermark();
  }

  void save(Step& step, SavedState& state) override {
    for (auto& [window, index] : next_panes_) {
      seal_early(window, index, step);
      if (watermark_ > window.max_timestamp()) seal({window}, {.timing = late, .is_last = false}, index, step);
    }
    if (next_panes_.empty() && files().is_empty()) return;
    state.bytes.varint(next_panes_.size());
    for (const auto& [window, index] : next_panes_) {
      save_window(window, state.bytes);
      state.bytes.varint(static_cast<uint64_t>(index));
    }
    files().save(step, state);
  }

  void restore(Step& step, const SavedState& state) override {
    watermark_ = step.watermark();
    if (state.bytes.size() == 0) return;
    Decoder in(state.bytes.view());
    for (uint64_t left = in.varint(); left > 0; --left) {
      const Window window = restore_window(in);
      next_panes_[window] = static_cast<int64_t>(in.varint());
    }
    files().restore(in);
  }

 private:
  using enum PaneInfo::Timing;

  void close_windows(Step& step) {
    const Timestamp watermark = step.watermark();
    for (auto at = next_panes_.begin(); at != next_panes_.end() && watermark > at->first.max_timestamp();) {
      auto& [window, index] = *at;
      const bool is_on_time = watermark_ <= window.max_timestamp();
      const bool has_expired = watermark > windowing_.expiry(window);
      if (is_on_time || has_expired) {
        seal_early(window, index, step);
        seal({window}, {.timing = is_on_time ? on_time : late, .is_last = is_on_time && has_expired}, index, step);
      }
      at = has_expired ? next_panes_.erase(at) : std::next(at);
    }
  }

  void seal_early(const Window& window, int64_t& index, Step& step) {
    seal({window, true}, {.timing = early, .is_last = false}, index, step);
  }

  void seal(const ShardFiles::Group& group, PaneInfo pane, int64_t& index, Step& step) {
    pane.index = index;
    if (files().is_open(group)) index = files().seal(group, pane, step) + 1;
  }

  WindowingStrategy windowing_;
  /// The windows that have had records and have not expired.
  std::map<Window, int64_t> next_panes_;
  /// As the last step left it.
  Timestamp watermark_ = Timestamp::min();
};

}  // namespace

std::unique_ptr<Stage> make_shard_sink(const StageContext& context, const WritePlan& plan) {
  if (plan.is_bounded) return std::make_unique<FiniteSink>(context, plan);
  if (plan.options.is_windowed) return std::make_unique<WindowedSink>(context, plan);
  return std::make_unique<RollingSink>(context, plan);
}

}  // namespace millrace
