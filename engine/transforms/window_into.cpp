#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/window_into.hpp>

namespace millrace {

AnyCollection WindowInto::define(const AnyCollection& input) const {
  GraphBuilder& builder = input.builder();
  if (!input.node().has_event_time && window_fn_.kind() != WindowFn::Kind::global) {
    builder.refuse(
        "this endless input has no event time, so no window would close; apply WithTimestamps or WithArrivalTime "
        "first");
  }
  CollectionNode output = input.node();
  output.windowing.window_fn = window_fn_;
  output.windowing.already_merged = false;
  const CollectionId id = builder.add_collection(std::move(output));
  builder.define({.urn = urn::kWindowInto,
                  .payload = to_string(window_fn_),
                  .inputs = {input.id()},
                  .outputs = {id},
                  .implementation = detail::pass_through(WindowUse::replaces)});
  return {builder, id};
}

}  // namespace millrace
