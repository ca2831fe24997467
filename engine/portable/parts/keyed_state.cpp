#include <millrace/engine/portable/parts/keyed_state.hpp>
#include <millrace/engine/portable/parts/packets.hpp>

#include <algorithm>

namespace millrace::portable {

namespace {

constexpr Timestamp kEnd = Window::global().max_timestamp();

/// The state of all keys in hand is asked for at once.
constexpr size_t kMostKeysInHand = 4096;
constexpr size_t kMostBytesInHand = size_t{16} << 20;

/// A key whose timers fall due one after another also sets these, after its next one. Those that fire together with it
/// show how far the watermark is ahead, so that the key does not need a bundle for each of its timers.
constexpr std::array<int64_t, 7> kProbeMillis{1 << 3, 1 << 6, 1 << 9, 1 << 12, 1 << 15, 1 << 18, 1 << 21};

/// Gives the logic a context. The groups do the rest.
class Placeholder final : public Stage {
 public:
  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context);
  }
  void run(Step& /*step*/) override {}
  void save(Step& /*step*/, SavedState& /*state*/) override {}

 private:
  struct Inlet final : Operator {
    using Operator::Operator;
    void process(const Batch& /*batch*/) override {}
  };
};

/// What has come for one key.
struct News {
  std::vector<std::string> packets;
  /// What its timers have shown the clocks to have reached.
  Timestamp watermark = Timestamp::min();
  Timestamp now = Timestamp::min();
};

/// One key's state: these, and the segment that its group saved.
struct KeyState {
  Timestamp watermark = Timestamp::min();
  /// Of its elements. What a processing-time timer emits is not stamped earlier.
  Timestamp latest = Timestamp::min();
  bool has_processing_timer = false;
  std::unique_ptr<KeyGroup> group;
};

class StatefulOperator final : public Operator {
 public:
  StatefulOperator(NodeContext& context, const Excerpt& excerpt, const KeyedSharing& keyed, Bundle& bundle)
      : Operator(context), keyed_(keyed), bundle_(bundle), job_(with_placeholder(excerpt), bundle, context) {
    for (const CollectionId id : excerpt.inputs) types_.push_back((*excerpt.collections)[id].type);
    logic_.emplace(keyed.make_logic(*job_.node(0).stage_context));
    late_.emplace(logic_->expiry);
    bundle.take_timers([this](std::string_view key, Clock clock, Timestamp time) { note_timer(key, clock, time); });
  }

  bool has_open_bundle() const override { return is_open_; }
  void end_bundle() override {
    for (auto& [key, fired] : std::exchange(fired_, {})) {
      News& news = news_[key];
      news.watermark = fired.watermark;
      news.now = fired.now;
      if (news_.size() >= kMostKeysInHand) run_keys();
    }
    run_keys();
    job_.end_bundle();
    is_open_ = false;
  }
  void teardown() override {
    if (logic_->teardown) logic_->teardown(0);
  }

 private:
  static Excerpt with_placeholder(Excerpt excerpt) {
    excerpt.transforms[0].implementation = std::make_shared<const Implementation>(
        Implementation{.make_stage = [](const StageContext& /*context*/) { return std::make_unique<Placeholder>(); }});
    return excerpt;
  }

  void process(const Batch& batch) override {
    is_open_ = true;
    for (size_t row = 0; row < batch.size; ++row) {
      const Packet& packet = batch.values<Packet>()[row];
      bytes_ += news_[packet.key.data].packets.emplace_back(contents_of(packet.value)).size();
    }
    if (news_.size() >= kMostKeysInHand || bytes_ >= kMostBytesInHand) run_keys();
  }

  // Elements that were sent before it may still come in this bundle, so it fires after all of them.
  void note_timer(std::string_view key, Clock clock, Timestamp time) {
    is_open_ = true;
    News& news = fired_[std::string(key)];
    const Timestamp passed = time >= kEnd ? Timestamp::max() : time + Duration(1);
    Timestamp& reached = clock == Clock::event ? news.watermark : news.now;
    reached = std::max(reached, passed);
  }

  void run_keys() {
    std::vector<std::string_view> keys;
    keys.reserve(news_.size());
    for (const auto& [key, news] : news_) keys.push_back(key);
    const std::vector<std::string> states = bundle_.read_state(keys);
    job_.run_task(0, [&](NodeContext& context) {
      auto state = states.begin();
      for (const auto& [key, news] : news_) run_key(key, *state++, news, context);
    });
    news_.clear();
    bytes_ = 0;
    bundle_.look_up();
  }

  void run_key(const std::string& key, std::string_view saved, const News& news, NodeContext& context) {
    KeyState state = load(saved);
    const Timestamp now = std::max(context.now(), news.now);
    for (const std::string& contents : news.packets) {
      unpack(contents, types_, [&](size_t /*input*/, Timestamp senders, const Batch& batch) {
        bundle_.hold_watermark(senders);
        take(batch, state, now, context);
      });
    }
    const bool has_fired = news.watermark > Timestamp::min();
    if (has_fired || news.now > Timestamp::min()) bundle_.hold_watermark(hold_of(state));
    const Timestamp watermark = std::max(state.watermark, news.watermark);
    do {
      const Step step = step_at(state, watermark, now);
      state.group->advance({context, step, std::exchange(state.watermark, watermark)});
    } while (state.group->next_event_time() < watermark || state.group->next_processing_time() < now);
    store(key, state, !saved.empty());
    const Timestamp next = state.group->next_event_time();
    for (const int64_t millis : kProbeMillis) {
      const Timestamp time = next + Duration(millis);
      if (has_fired && time < kEnd)
        bundle_.set_timer(key, Clock::event, std::to_string(millis), TimerSetting{time, time});
    }
  }

  /// The earliest timestamp of what its timers may emit.
  Timestamp hold_of(const KeyState& state) const {
    const KeyGroup& group = *state.group;
    const Timestamp hold = std::min({group.hold(), group.next_event_time(), kEnd});
    const bool emits_by_the_clock = keyed_.sets_relative_timers && group.next_processing_time() < kEnd;
    return emits_by_the_clock ? std::min(hold, std::max(state.watermark, state.latest)) : hold;
  }

  Step step_at(const KeyState& state, Timestamp watermark, Timestamp now) {
    PlanNode& node = job_.node(0);
    node.input_watermark = state.watermark;
    node.output_watermark = keyed_.sets_relative_timers ? std::max(state.watermark, state.latest) : state.watermark;
    return Step(job_.services(), node).as_of(watermark, now);
  }

  void take(const Batch& batch, KeyState& state, Timestamp now, NodeContext& context) {
    context.admit(batch);
    keys_.clear();
    logic_->add_keys(batch, keys_);
    const Selection timely = late_->timely_rows(batch, state.watermark, context);
    rows_.resize(timely.size);
    for (size_t i = 0; i < timely.size; ++i) rows_[i] = static_cast<uint32_t>(timely[i]);
    const Parcel parcel{.keys = keys_.span(), .elements = batch};
    for (size_t first = 0, count = 0; first < rows_.size(); first += count) {
      const Timestamp time = batch.timestamps[rows_[first]];
      count = keyed_.sets_relative_timers ? 1 : rows_.size();
      state.latest = std::max(state.latest, time);
      const Step step = step_at(state, state.watermark, now);
      const Timestamp watermark = keyed_.sets_relative_timers ? std::max(state.watermark, time) : state.watermark;
      state.group->take(parcel, {rows_.data() + first, count}, {context, step, watermark});
    }
  }

  KeyState load(std::string_view saved) const {
    KeyState state{.group = logic_->make_group()};
    if (saved.empty()) return state;
    Decoder in(saved);
    Coder<Timestamp>::decode(in, state.watermark);
    Coder<Timestamp>::decode(in, state.latest);
    Coder<bool>::decode(in, state.has_processing_timer);
    Encoder entries;
    entries.raw(in.raw(in.remaining()));
    const SegmentPtr segment = std::make_shared<const Segment>(std::move(entries));
    state.group->load(EntryReader({&segment, 1}));
    return state;
  }

  void store(const std::string& key, const KeyState& state, bool was_saved) {
    KeyGroup& group = *state.group;
    const bool has_processing_timer = group.next_processing_time() < kEnd;
    const Timestamp hold = hold_of(state);
    if (has_processing_timer) {
      bundle_.set_timer(key, Clock::processing, "", TimerSetting{group.next_processing_time(), hold});
    } else if (state.has_processing_timer) {
      bundle_.set_timer(key, Clock::processing, "", std::nullopt);
    }
    if (group.empty()) {
      if (!was_saved) return;
      bundle_.set_timer(key, Clock::event, "", std::nullopt);
      return bundle_.write_state(key, {}, true);
    }
    bundle_.set_timer(key, Clock::event, "", TimerSetting{std::min(group.next_event_time(), kEnd), hold});
    EntryWriter entries(true);
    group.save(entries);
    Encoder out;
    Coder<Timestamp>::encode(state.watermark, out);
    Coder<Timestamp>::encode(state.latest, out);
    Coder<bool>::encode(has_processing_timer, out);
    out.raw(entries.finish()->read()->view());
    bundle_.write_state(key, out.view(), was_saved);
  }

  const KeyedSharing& keyed_;
  Bundle& bundle_;
  InnerJob job_;
  std::optional<KeyedLogic> logic_;
  std::optional<LateFilter> late_;
  std::vector<ElementTypePtr> types_;
  std::map<std::string, News> news_;
  std::map<std::string, News> fired_;
  size_t bytes_ = 0;
  bool is_open_ = false;
  KeyColumn keys_;
  std::vector<uint32_t> rows_;
};

}  // namespace

Implementation keep_state_in_runner(std::shared_ptr<const Excerpt> excerpt, std::shared_ptr<const KeyedSharing> keyed,
                                    Bundle& bundle) {
  return {.make_operator = [excerpt = std::move(excerpt), keyed = std::move(keyed), &bundle](NodeContext& context) {
    return std::make_unique<StatefulOperator>(context, *excerpt, *keyed, bundle);
  }};
}

}  // namespace millrace::portable
