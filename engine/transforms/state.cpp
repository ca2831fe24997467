#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/stateful_group.hpp>

namespace millrace::detail {

namespace {

std::string payload_of(const StatefulDefinition& definition) {
  Encoder out;
  out.byte(definition.minds_expiration ? 1 : 0);
  for (const CellSpec& cell : definition.cells) {
    out.sized(cell.name);
    out.sized(cell.kind);
    encode_spec(cell.coder, out);
  }
  return std::string(out.view());
}

StateSignature signature_of(const StatefulDefinition& definition) {
  StateSignature signature{{"settings", "state and timers"}, {"key type", to_string(definition.key_coder)}};
  for (const CellSpec& cell : definition.cells) {
    signature[std::string(kCellAspect).append(cell.name)] =
        std::string(cell.kind) + (cell.domain ? "" : " of " + to_string(cell.coder));
  }
  return signature;
}

void check(const AnyCollection& input, const StatefulDefinition& definition) {
  const CollectionNode& node = input.node();
  check_key(input, definition.key_is_deterministic);
  if (node.windowing.needs_merging()) {
    input.builder().refuse("state cannot be kept in merging windows: " + to_string(node.windowing.window_fn));
  }
  for (const CellSpec& cell : definition.cells) {
    if (cell.domain != TimeDomain::event_time || node.has_event_time) continue;
    input.builder().refuse("this endless input has no event time, so the timer \"" + std::string(cell.name) +
                           "\" would never fire; apply WithTimestamps or WithArrivalTime first");
  }
}

KeyedLogic make_logic(const StageContext& context, const StatefulDefinition& definition) {
  const WindowingStrategy& windowing = context.input_windowing();
  auto shared = std::make_shared<StatefulShared>(definition, windowing);
  for (size_t lane = 0; lane < context.lanes(); ++lane) {
    shared->runners.push_back(std::make_unique<StatefulRunner>(context.on_lane(lane), definition.par_do.maker));
  }
  return {.read_keys = definition.read_keys,
          .make_group = [shared] { return make_stateful_group(shared); },
          .signature = signature_of(definition),
          .expiry = [&windowing](const Window& window) { return windowing.expiry(window); },
          .teardown = [shared](size_t lane) { shared->runners[lane]->teardown(); }};
}

}  // namespace

std::vector<AnyCollection> define_stateful_par_do(const AnyCollection& input, StatefulDefinition definition) {
  check(input, definition);
  std::vector<AnyCollection> outputs = add_outputs(input, definition.par_do);
  std::string payload = payload_of(definition);
  KeyedSharing keyed;
  keyed.read_keys = definition.read_keys;
  keyed.make_logic = [definition = std::move(definition)](const StageContext& context) {
    return make_logic(context, definition);
  };
  keyed.sets_relative_timers = true;
  input.builder().define({.payload = std::move(payload),
                          .inputs = {input.id()},
                          .outputs = ids_of(outputs),
                          .implementation = run_by_key(std::move(keyed))});
  return outputs;
}

}  // namespace millrace::detail
