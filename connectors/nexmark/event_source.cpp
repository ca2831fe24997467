#include <millrace/connectors/nexmark/event_source.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/core.h>

namespace millrace::nexmark {

namespace {

using Event = Generator::Event;

constexpr uint64_t kBatchesPerRead = 8;
constexpr Duration kWatermarkDelay = std::chrono::seconds(4);

class Events final : public Split {
 public:
  Events(const Generator& generator, const EmitEvents& emit, Event next, Event end)
      : generator_(generator), emit_(emit), next_(next), end_(end), paced_from_(generator.time(next)) {}

  void start(const StageContext& stage) override {
    share_ = kBatchesPerRead * stage.experiments().batch_size;
    began_ = std::chrono::steady_clock::now();
  }

  ReadResult read(Turn& turn) override {
    if (next_ >= end_) return ReadResult::done;
    const Event first = next_;
    Event end = std::min(first + share_, end_);
    if (generator_.config().is_paced) {
      const Timestamp now = paced_from_ + std::chrono::floor<Duration>(std::chrono::steady_clock::now() - began_);
      for (end = first; end < std::min(first + share_, end_) && generator_.time(end) <= now;) ++end;
      if (end == first) {
        turn.wait_for(generator_.time(first) - now);
        return ReadResult::waiting;
      }
    }
    next_ = end;
    turn.pass();
    emit_(generator_, first, end, turn);
    return ReadResult::more;
  }

  Timestamp watermark() const override { return generator_.time(next_) - kWatermarkDelay; }

  /// The next event's number, as a varint, and likewise its end if that is not the generator's.
  bool save(Encoder& out) const override {
    out.varint(next_);
    if (end_ != generator_.end()) out.varint(end_);
    return true;
  }

  /// Into spans of time, so only where no watermark and no clock has to follow them.
  std::vector<std::unique_ptr<Split>> divide(size_t workers) override {
    std::vector<std::unique_ptr<Split>> parts;
    if (!generator_.config().is_finite() || generator_.config().is_paced || next_ >= end_) return parts;
    const uint64_t size = ((end_ - next_) / std::max<size_t>(workers, 1)) + 1;
    for (Event first = next_; first < end_; first += size)
      parts.push_back(std::make_unique<Events>(generator_, emit_, first, std::min(first + size, end_)));
    return parts;
  }

 private:
  const Generator& generator_;
  const EmitEvents& emit_;
  Event next_;
  Event end_;
  uint64_t share_ = 1;
  /// The event time that stands for `began_`.
  Timestamp paced_from_;
  SteadyTime began_;
};

class EventSource final : public Source {
 public:
  EventSource(const Config& config, EmitEvents emit) : generator_(config), emit_(std::move(emit)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::make_unique<Events>(generator_, emit_, Generator::kFirstEvent, generator_.end()));
    return splits;
  }
  std::unique_ptr<Split> restore(Decoder& in) const override {
    const Event next = in.varint();
    return std::make_unique<Events>(generator_, emit_, next, in.remaining() > 0 ? in.varint() : generator_.end());
  }

 private:
  Generator generator_;
  EmitEvents emit_;
};

}  // namespace

AnyCollection read_events(const PBegin& begin, const Config& config, ElementTypePtr type, EmitEvents emit) {
  const SourceDefinition definition{.source = std::make_shared<EventSource>(config, std::move(emit)),
                                    .kind = config.is_finite() ? SourceKind::finite : SourceKind::endless,
                                    .payload = fmt::format("nexmark with seed {}, {} a second from {}", config.seed,
                                                           config.events_per_second, to_string(config.start))};
  const AnyCollection impulse = begin | Impulse();
  GraphBuilder::Scope scope(begin.builder(), "Generate", false);
  const AnyCollection events = detail::define_read(impulse, std::move(type), definition);
  scope.finish({impulse.id()}, {events.id()});
  return events;
}

}  // namespace millrace::nexmark
