#include <millrace/engine/transforms/read.hpp>

namespace millrace {

namespace {

class ImpulseStage final : public Stage {
 public:
  void run(Step& step) override {
    step.for_each(1, false, [](NodeContext& context, size_t /*index*/) {
      context.output().stamp(Timestamp::min(), Window::global(), {});
      context.output().add<Bytes>() = {};
    });
  }
  /// Its watermark says whether it has run.
  void save(Step& /*step*/, SavedState& /*state*/) override {}
};

}  // namespace

PCollection<Bytes> Impulse::expand(const PBegin& begin) const {
  GraphBuilder& builder = begin.builder();
  const CollectionId output = builder.add_collection({.type = element_type<Bytes>()});
  builder.define({.urn = urn::kImpulse, .outputs = {output}, .implementation = {.make_stage = [](const StageContext&) {
                                                               return std::make_unique<ImpulseStage>();
                                                             }}});
  return PCollection<Bytes>({builder, output});
}

AnyCollection detail::define_read(const AnyCollection& input, ElementTypePtr type, const SourceDefinition& definition) {
  const AnyCollection output =
      input.then(std::move(type), read_splits(definition.source, definition.kind == SourceKind::finite),
                 "splittable " + definition.payload);
  output.node().bounded &= definition.kind == SourceKind::finite;
  output.node().has_event_time &= definition.kind != SourceKind::endless_without_event_time;
  return output;
}

}  // namespace millrace
