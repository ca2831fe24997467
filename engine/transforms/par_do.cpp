#include <millrace/engine/transforms/par_do.hpp>

namespace millrace::detail {

std::vector<AnyCollection> add_outputs(const AnyCollection& input, const ParDoDefinition& definition) {
  GraphBuilder& builder = input.builder();
  std::vector<AnyCollection> outputs;
  outputs.reserve(definition.output_types.size());
  for (const ElementTypePtr& type : definition.output_types) {
    outputs.emplace_back(builder, builder.add_collection(type, input.id()));
  }
  return outputs;
}

std::vector<AnyCollection> define_par_do(const AnyCollection& input, ParDoDefinition definition) {
  std::vector<AnyCollection> outputs = add_outputs(input, definition);
  input.builder().define(
      {.inputs = {input.id()},
       .outputs = ids_of(outputs),
       .implementation = {
           .make_operator = [maker = std::move(definition.maker)](
                                NodeContext& context) { return std::make_unique<DoFnRunner>(context, maker); },
           .windows = definition.needs_windows ? WindowUse::needs : WindowUse::ignores}});
  return outputs;
}

}  // namespace millrace::detail
