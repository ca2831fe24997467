#include <millrace/connectors/kafka/read.hpp>
#include <millrace/connectors/kafka/read_split.hpp>
#include <millrace/engine/text/pattern.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/format.h>

#include <set>

namespace millrace {

std::string to_string(const KafkaPartition& partition) {
  return fmt::format("{}[{}]", partition.topic, partition.number);
}

namespace kafka {
namespace {

/// Makes a watermark of the timestamps that the messages came with.
class RecordTimeOperator final : public Operator {
 public:
  RecordTimeOperator(NodeContext& context, Duration max_delay) : Operator(context), max_delay_(max_delay) {}

 private:
  void process(const Batch& batch) override {
    times_.resize(batch.size);
    Timestamp earliest = Timestamp::max();
    Timestamp latest = Timestamp::min();
    for (size_t row = 0; row < batch.size; ++row) {
      times_[row] = batch.timestamps[row];
      earliest = std::min(earliest, times_[row]);
      latest = std::max(latest, times_[row]);
    }
    context().observe_event_times(times_, earliest, latest, max_delay_);
    context().output().send(batch);
  }

  Duration max_delay_;
  std::vector<Timestamp> times_;
};

struct RecordTime {
  Duration max_delay;

  AnyCollection expand(const AnyCollection& input) const {
    const auto make = [delay = max_delay](NodeContext& context) {
      return std::make_unique<RecordTimeOperator>(context, delay);
    };
    const AnyCollection output =
        input.then(input.node().type, {.make_operator = make, .event_time = EventTimeRule{max_delay}},
                   fmt::format("max delay {} ms", max_delay.count()));
    output.node().has_event_time = true;
    return output;
  }
};

struct Fetch {
  std::shared_ptr<const ReadPlan> plan;

  AnyCollection expand(const AnyCollection& impulse) const {
    const KafkaReadOptions& options = plan->options;
    const Shape& shape = plan->shape;
    // The start and the end are left out: a checkpoint has what they came to, and a time may be taken from the clock.
    const std::set<std::string> names(options.topics.names().begin(), options.topics.names().end());
    const std::string payload = fmt::format("kafka topics={} pattern={} key={} value={}", fmt::join(names, ","),
                                            options.topics.pattern().value_or(""),
                                            shape.key ? shape.key->description : "", shape.value.description);
    return detail::define_read(
        impulse, shape.type,
        {make_source(plan), options.end ? SourceKind::finite : SourceKind::endless_without_event_time, payload});
  }
};

void check_position(const KafkaPosition& position, const GraphBuilder& builder) {
  for (const auto& [partition, offset] : position.offsets) {
    if (offset < 0) builder.refuse(fmt::format("the offset of {} cannot be negative", to_string(partition)));
  }
  if (position.kind == KafkaPosition::Kind::group && position.group.empty())
    builder.refuse("from_group() needs a name");
}

void check(const KafkaReadOptions& options, const GraphBuilder& builder) {
  if (const auto& pattern = options.topics.pattern()) {
    try {
      static_cast<void>(Pattern(*pattern));
    } catch (const PatternError& error) {
      builder.refuse(error.what());
    }
  } else if (options.topics.names().empty() || std::ranges::count(options.topics.names(), "") > 0) {
    builder.refuse("name a topic to read");
  }
  check_position(options.start, builder);
  if (options.end) check_position(*options.end, builder);
  if (options.max_delay && *options.max_delay < Duration(0)) builder.refuse("with_max_delay() cannot be negative");
  if (options.discovery_interval && *options.discovery_interval <= Duration(0))
    builder.refuse("with_discovery_interval() must be positive");
}

}  // namespace

AnyCollection read(const PBegin& begin, const KafkaReadOptions& options, const Shape& shape) {
  check(options, begin.builder());
  const auto plan = std::make_shared<const ReadPlan>(ReadPlan{options, shape, begin.builder().is_distributed});
  const AnyCollection messages = begin | Impulse() | Fetch{plan};
  return options.max_delay && !options.end ? messages | RecordTime{*options.max_delay} : messages;
}

}  // namespace kafka
}  // namespace millrace
