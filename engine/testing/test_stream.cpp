#include <millrace/engine/testing/test_stream.hpp>

namespace millrace::detail {

class TestScript::Player final : public Stage {
 public:
  Player(const StageContext& context, const TestScript& script) : context_(context), events_(script.events_) {
    context.set_clock(Timestamp());
  }

  void run(Step& step) override {
    if (step.is_checkpoint()) return;
    if (next_ == end_) {
      watermark_ = Timestamp::max();
      return;
    }
    const Event& event = events_[next_++];
    watermark_ = event.watermark;
    // Of several streams, each may move the clock on and none back.
    context_.set_clock(std::max(event.clock, step.now()));
    if (!event.elements) return;
    step.for_each(1, false, [&](NodeContext& context, size_t /*index*/) {
      Outlet& out = context.output();
      const size_t size = event.elements->size();
      for (size_t first = 0; first < size; first += out.batch_size()) {
        out.send(event.elements->batch(first, std::min(out.batch_size(), size - first)));
      }
    });
  }

  Timestamp hold() const override { return watermark_; }
  Agenda agenda() const override { return {.busy = true}; }
  void drain() override { end_ = next_; }

  void save(Step& /*step*/, SavedState& state) override { state.bytes.varint(next_); }
  void restore(Step& /*step*/, const SavedState& state) override {
    next_ = std::min<size_t>(Decoder(state.bytes.view()).varint(), events_.size());
    if (next_ == 0) return;
    watermark_ = events_[next_ - 1].watermark;
    context_.set_clock(std::max(events_[next_ - 1].clock, context_.on_lane(0).now()));
  }

 private:
  const StageContext& context_;
  const std::vector<Event>& events_;
  size_t next_ = 0;
  size_t end_ = events_.size();
  Timestamp watermark_ = Timestamp::min();
};

void TestScript::begin_elements() { events_.push_back({std::make_shared<ElementBuffer>(*type_), watermark_, clock_}); }

void TestScript::add_element(const void* slot, Timestamp timestamp) {
  if (watermark_ == Timestamp::max()) throw GraphError("TestStream: an element comes after the end of time");
  if (timestamp < Timestamp::min() || timestamp > Window::global().max_timestamp()) {
    throw GraphError("TestStream: the timestamp " + std::to_string(timestamp.millis()) + " ms is out of range");
  }
  events_.back().elements->append({.slots = slot, .size = 1, .timestamps = timestamp});
}

void TestScript::advance_watermark(Timestamp watermark) {
  if (watermark < watermark_) {
    throw GraphError("TestStream: the watermark cannot go back from " + to_string(watermark_) + " to " +
                     to_string(watermark));
  }
  watermark_ = watermark;
  events_.push_back({nullptr, watermark_, clock_});
}

void TestScript::advance_clock(Duration by) {
  if (by < Duration(0)) throw GraphError("TestStream: processing time cannot go back");
  clock_ = clock_ + by;
  events_.push_back({nullptr, watermark_, clock_});
}

AnyCollection TestScript::define(GraphBuilder& builder) const {
  const CollectionId output = builder.add_collection({.type = type_, .bounded = false});
  const auto make = [script = *this](const StageContext& context) { return std::make_unique<Player>(context, script); };
  const auto sharing = std::make_shared<ScriptSharing>();
  sharing->events = events_;
  builder.define({.urn = urn::kTestStream,
                  .payload = std::to_string(events_.size()) + " events",
                  .outputs = {output},
                  .implementation = {.make_stage = make, .sharing = sharing}});
  return {builder, output};
}

}  // namespace millrace::detail
