#include <millrace/engine/transforms/dead_letters.hpp>

namespace millrace::detail {

PCollection<Reject> attach_dead_letters(GraphBuilder& builder) {
  const CollectionId id = builder.add_collection({.type = element_type<Reject>()});
  // The parts of the current transform are all that came after it.
  for (size_t at = builder.current().id; at < builder.graph().transforms.size(); ++at) {
    TransformNode& part = builder.transform(static_cast<TransformId>(at));
    if (!part.implementation || part.dead_letters) continue;
    part.dead_letters = id;
    for (const auto* edges : {&part.inputs, &part.outputs}) {
      for (const CollectionId edge : *edges) {
        builder.collection(id).bounded &= builder.collection(edge).bounded;
        builder.collection(id).has_event_time &= builder.collection(edge).has_event_time;
      }
    }
  }
  return PCollection<Reject>({builder, id});
}

}  // namespace millrace::detail
