#include <millrace/engine/portable/parts/side_inputs.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/state/window_table.hpp>

namespace millrace::portable {

namespace {

using detail::ViewContents;

class SidePacker final : public Operator {
 public:
  SidePacker(NodeContext& context, const CollectionNode& input)
      : Operator(context), input_(input), some_(*input.type) {}

 private:
  void process(const Batch& batch) override {
    if (input_.bounded) return send(batch, Window::global());
    splitter_.split(batch.windows, Selection::all(batch.size), [&](const Window& window, Selection rows) {
      some_.clear();
      some_.append(batch, rows);
      send(some_.batch(), window);
    });
  }

  void send(const Batch& batch, const Window& window) {
    bytes_.clear();
    encode_elements(*input_.type, batch, bytes_);
    Outlet& out = context().output();
    out.stamp(batch.timestamps[0], window, {});
    out.add<Bytes>().data = bytes_.view();
    out.flush();
  }

  const CollectionNode& input_;
  WindowSplitter splitter_;
  ElementBuffer some_;
  Encoder bytes_;
};

using ViewsByWindow = std::map<Window, std::unique_ptr<ViewContents>>;

class ViewingRunner final : public detail::DoFnRunner {
 public:
  ViewingRunner(NodeContext& context, const std::string& name, const detail::ViewSharing& views,
                const std::vector<CollectionNode>& sides, Bundle& bundle)
      : DoFnRunner(context, views.maker),
        name_(name),
        views_(views),
        sides_(sides),
        bundle_(bundle),
        held_(sides.size()) {
    for (const detail::ViewMaker& make : views.make_contents) empty_.push_back(make());
  }

  bool has_open_bundle() const override { return is_open_; }
  void end_bundle() override {
    DoFnRunner::end_bundle();
    for (auto& held : held_) held.reset();
    is_open_ = false;
  }

 private:
  void process(const Batch& batch) override {
    is_open_ = true;
    begin(batch);
    std::vector<const ViewContents*> contents(sides_.size());
    for (size_t first = 0, end = 0; first < batch.size; first = end) {
      const Window& main = batch.windows[first];
      end = batch.windows.is_uniform() ? batch.size : first + 1;
      while (end < batch.size && batch.windows[end] == main) ++end;
      for (size_t i = 0; i < sides_.size(); ++i) {
        contents[i] = &find(i, sides_[i].windowing.window_fn.side_input_window(main));
      }
      frame().views = contents.data();
      run_rows(first, end);
    }
    context().flush();
  }

  const ViewContents& find(size_t side, const Window& window) {
    std::shared_ptr<ViewsByWindow>& held = held_[side];
    if (!held && sides_[side].bounded) {
      held = bundle_.cache().find<ViewsByWindow>(name_ + "#" + std::to_string(side), [&] {
        auto all = std::make_shared<ViewsByWindow>();
        load(side, Window::global(), *all);
        return all;
      });
    }
    if (!held) held = std::make_shared<ViewsByWindow>();
    if (!sides_[side].bounded && held->try_emplace(window).second) load(side, window, *held);
    const auto found = held->find(window);
    return found != held->end() && found->second ? *found->second : *empty_[side];
  }

  void load(size_t side, const Window& window, ViewsByWindow& into) {
    unpack_side_input(bundle_, side, window, *sides_[side].type, [&](const Batch& batch) {
      splitter_.split(batch.windows, Selection::all(batch.size), [&](const Window& own, Selection rows) {
        std::unique_ptr<ViewContents>& contents = into[own];
        if (!contents) contents = views_.make_contents[side]();
        contents->add(batch, rows);
      });
    });
  }

  const std::string& name_;
  const detail::ViewSharing& views_;
  const std::vector<CollectionNode>& sides_;
  Bundle& bundle_;
  std::vector<std::shared_ptr<ViewsByWindow>> held_;
  std::vector<std::unique_ptr<const ViewContents>> empty_;
  WindowSplitter splitter_;
  bool is_open_ = false;
};

}  // namespace

Implementation pack_side_input(const CollectionNode& input) {
  return {.make_operator = [input](NodeContext& context) { return std::make_unique<SidePacker>(context, input); }};
}

void unpack_side_input(Bundle& bundle, size_t index, const Window& window, const ElementType& type,
                       FunctionRef<void(const Batch&)> take) {
  const std::string packed = bundle.read_side_input(index, window);
  for (Decoder all(packed); all.remaining() > 0;) {
    Decoder in(all.sized());
    decode_elements(type, in, take);
  }
}

Implementation run_with_views(std::string name, std::shared_ptr<const detail::ViewSharing> views,
                              std::vector<CollectionNode> sides, Bundle& bundle) {
  return {.make_operator = [name = std::move(name), views = std::move(views), sides = std::move(sides),
                            &bundle](NodeContext& context) {
    return std::make_unique<ViewingRunner>(context, name, *views, sides, bundle);
  }};
}

}  // namespace millrace::portable
