#include <millrace/engine/transforms/flatten.hpp>

namespace millrace::detail {

namespace {

class PassThrough final : public Operator {
 public:
  using Operator::Operator;

 private:
  void process(const Batch& batch) override { context().output().send(batch); }
};

}  // namespace

Implementation pass_through(WindowUse windows) {
  return {.make_operator = [](NodeContext& context) { return std::make_unique<PassThrough>(context); },
          .windows = windows};
}

AnyCollection flatten(const std::vector<AnyCollection>& inputs) {
  GraphBuilder& builder = common_builder(inputs);
  CollectionNode output = inputs[0].node();
  for (const AnyCollection& input : inputs) {
    const CollectionNode& node = input.node();
    if (const auto cause = output.windowing.why_not_flattenable_with(node.windowing)) builder.refuse(*cause);
    if (node.type->coder() != output.type->coder()) builder.refuse("the inputs have different schemas");
    output.bounded &= node.bounded;
    output.has_event_time &= node.has_event_time;
  }
  const CollectionId id = builder.add_collection(std::move(output));
  builder.define({.urn = urn::kFlatten,
                  .inputs = ids_of(inputs),
                  .outputs = {id},
                  .implementation = pass_through(WindowUse::ignores)});
  return {builder, id};
}

}  // namespace millrace::detail
