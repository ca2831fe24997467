#include <millrace/engine/state/single_pane_group.hpp>
#include <millrace/engine/state/window_table.hpp>

#include <array>
#include <numeric>

namespace millrace {

namespace {

class SinglePaneGroup final : public KeyGroup {
 public:
  explicit SinglePaneGroup(std::shared_ptr<const Accumulators> prototype) : prototype_(std::move(prototype)) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& /*turn*/) override {
    ids_.resize(rows.size);
    splitter_.split(parcel.elements.windows, rows, [&](const Window& window, Selection some) {
      WindowTable& table = table_for(tables_, window, *prototype_);
      if (parcel.partials != nullptr) table.index.reserve(some.size);
      table.insert(parcel.keys, some, ids_.data());
      parcel.fold_into(*table.accumulators, some, ids_.data());
    });
  }

  void advance(const GroupTurn& turn) override {
    Outlet& out = turn.context.output();
    std::array<uint32_t, kStride> ids;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (size_t unchecked = 0; next_event_time() < turn.step.watermark();) {
      auto& [window, table] = *tables_.begin();
      const size_t count = std::min(kStride, table.index.size() - emitted_);
      std::iota(ids.begin(), ids.begin() + count, emitted_);
      out.stamp(window.max_timestamp(), window, PaneInfo::only());
      table.accumulators->emit(&table.index.key(emitted_), ids.data(), count, Accumulators::After::discard, out);
      emitted_ += static_cast<uint32_t>(count);
      if (emitted_ == table.index.size()) {
        tables_.erase(tables_.begin());
        emitted_ = 0;
      }
      if ((unchecked += count) < kStride) continue;
      if (turn.step.is_over()) break;
      unchecked = 0;
    }
  }

  Timestamp next_event_time() const override {
    return tables_.empty() ? Timestamp::max() : tables_.begin()->first.max_timestamp();
  }
  Timestamp hold() const override { return next_event_time(); }
  bool empty() const override { return tables_.empty(); }

  FrozenGroup freeze() const override {
    auto copy = std::make_shared<WindowTables>();
    for (const auto& [window, table] : tables_)
      copy->emplace(window, WindowTable{table.index, table.accumulators->clone()});
    return [copy, emitted = emitted_](Encoder& out) {
      out.varint(copy->size());
      uint32_t first = emitted;
      for (const auto& [window, table] : *copy) {
        out.varint(window.start.millis());
        out.varint(window.end.millis());
        out.varint(table.index.size() - first);
        for (uint32_t id = std::exchange(first, 0); id < table.index.size(); ++id) {
          out.sized(table.index.key(id).bytes());
          table.accumulators->encode(id, out);
        }
      }
    };
  }

  void restore(Decoder& in) override {
    const auto read_time = [&] { return Timestamp::from_millis(static_cast<int64_t>(in.varint())); };
    for (uint64_t windows = in.varint(); windows > 0; --windows) {
      WindowTable& table = table_for(tables_, Window{read_time(), read_time()}, *prototype_);
      for (uint64_t keys = in.varint(); keys > 0; --keys) {
        const Key key = Key::of(in.sized());
        const uint32_t id = table.index.insert(key, key.hash());
        table.accumulators->grow(table.index.id_limit());
        table.accumulators->decode(id, in);
      }
    }
  }

 private:
  /// Results between two looks at the clock.
  static constexpr size_t kStride = 256;

  std::shared_ptr<const Accumulators> prototype_;
  WindowTables tables_;
  /// The ids of the first table below this have been emitted.
  uint32_t emitted_ = 0;
  WindowSplitter splitter_;
  LargeVector<uint32_t> ids_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_single_pane_group(const Reduction& reduction) {
  return std::make_unique<SinglePaneGroup>(reduction.prototype);
}

}  // namespace millrace
