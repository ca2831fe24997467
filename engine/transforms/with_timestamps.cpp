#include <millrace/engine/transforms/with_timestamps.hpp>

namespace millrace::detail {

namespace {

class ArrivalTimeOperator final : public Operator {
 public:
  using Operator::Operator;

 private:
  void process(const Batch& batch) override {
    Batch stamped = batch;
    // The wall clock can step back, and the watermark cannot.
    stamped.timestamps = std::max(context().now(), context().output_watermark());
    context().output().send(stamped);
  }
};

AnyCollection set_event_time(const AnyCollection& input, Implementation implementation, std::string payload) {
  const AnyCollection output = input.then(input.node().type, std::move(implementation), std::move(payload));
  output.node().has_event_time = true;
  return output;
}

}  // namespace

AnyCollection with_timestamps(const AnyCollection& input, RowFunctionMaker maker, std::optional<Duration> max_delay) {
  if (max_delay && *max_delay < Duration(0)) input.builder().refuse("with_max_delay() cannot be negative");
  if (input.is_bounded()) return set_event_time(input, timestamp_rows(std::move(maker), std::nullopt), "");
  if (!max_delay) {
    input.builder().refuse("on endless input, say how far out of order records may be, as in .with_max_delay(5s)");
  }
  return set_event_time(input, timestamp_rows(std::move(maker), EventTimeRule{max_delay}),
                        "max delay " + std::to_string(max_delay->count()) + " ms");
}

AnyCollection with_arrival_time(const AnyCollection& input) {
  return set_event_time(
      input,
      {.make_operator = [](NodeContext& context) { return std::make_unique<ArrivalTimeOperator>(context); },
       .event_time = EventTimeRule{}},
      "arrival time");
}

}  // namespace millrace::detail
