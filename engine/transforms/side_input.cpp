#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/side_input_stage.hpp>
#include <millrace/engine/transforms/view_store.hpp>

#include <stdexcept>

namespace millrace::detail {

namespace {

using KeyedViewEntry = KV<Unit, ViewEntry>;

class EntryEncoder final : public Operator {
 public:
  EntryEncoder(NodeContext& context, ElementTypePtr type) : Operator(context), type_(std::move(type)) {}

 private:
  void process(const Batch& batch) override {
    Outlet& out = context().output();
    out.begin(batch);
    for (size_t row = 0; row < batch.size; ++row) {
      bytes_.clear();
      type_->encode(batch, row, bytes_);
      ViewEntry& entry = out.add<KeyedViewEntry>().value;
      entry.key = batch.panes[row].index;
      entry.value.data = bytes_.view();
      out.end_row();
    }
    out.flush();
  }

  ElementTypePtr type_;
  Encoder bytes_;
};

/// Puts all elements under one key, as bytes, so that the grouping which follows is compiled once.
struct EncodeEntries {
  static PCollection<KeyedViewEntry> expand(const AnyCollection& input) {
    const AnyCollection output = input.then(
        element_type<KeyedViewEntry>(),
        {.make_operator =
             [type = input.node().type](NodeContext& context) { return std::make_unique<EntryEncoder>(context, type); },
         .windows = WindowUse::ignores});
    // The view does the accumulating, and so can let go of the values that later panes replace.
    output.node().windowing.accumulation_mode = AccumulationMode::discarding;
    return PCollection<KeyedViewEntry>(output);
  }
};

}  // namespace

ViewDefinition define_view(const AnyCollection& input, ViewMaker make_contents, bool key_is_deterministic) {
  const WindowingStrategy windowing = input.windowing();
  if (windowing.window_fn.is_merging()) {
    input.builder().refuse("a side input cannot be in merging windows: " + to_string(windowing.window_fn));
  }
  check_key(input, key_is_deterministic);
  ViewDefinition view{input, input.node().type, std::move(make_contents),
                      windowing.accumulation_mode == AccumulationMode::accumulating};
  if (input.is_bounded()) return view;
  if (!input.builder().is_distributed) {
    view.source = input | EncodeEntries() | GroupByKey();
  } else if (!windowing.has_single_panes()) {
    input.builder().refuse("runners do not agree on a side input that changes; on one, each window must fire once");
  }
  return view;
}

std::vector<AnyCollection> define_par_do(
    const AnyCollection& input, ParDoDefinition definition,
    std::vector<ViewDefinition> views) {  // NOLINT(performance-unnecessary-value-param)
  GraphBuilder& builder = input.builder();
  const bool main_is_global = input.node().windowing.window_fn.kind() == WindowFn::Kind::global;
  std::vector<CollectionId> side_inputs;
  for (const ViewDefinition& view : views) {
    if (&view.source.builder() != &builder) builder.refuse("a side input belongs to another pipeline");
    const WindowFn& window_fn = view.source.node().windowing.window_fn;
    try {
      if (main_is_global) window_fn.side_input_window(Window::global());
    } catch (const std::invalid_argument& error) {
      builder.refuse(error.what());
    }
    definition.needs_windows |= window_fn.kind() != WindowFn::Kind::global;
    side_inputs.push_back(view.source.id());
  }
  std::vector<AnyCollection> outputs = add_outputs(input, definition);
  builder.define({.inputs = {input.id()},
                  .side_inputs = std::move(side_inputs),
                  .outputs = ids_of(outputs),
                  .implementation = run_with_side_inputs(std::move(definition), views)});
  return outputs;
}

}  // namespace millrace::detail
