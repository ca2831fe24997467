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
      Table& table = table_for(tables_, window, *prototype_);
      if (parcel.partials != nullptr) table.index.reserve(some.size);
      table.insert(parcel.keys, some, ids_.data());
      parcel.fold_into(*table.accumulators, some, ids_.data());
      table.changed_keys.mark(ids_.data(), some.size, table.index.id_limit());
      if (has_chain_ && !std::exchange(table.has_changed, true)) changed_.push_back(window);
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
        if (table.is_saved) closed_.push_back(window);
        tables_.erase(tables_.begin());
        emitted_ = forgotten_ = 0;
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
  size_t entry_count() const override {
    size_t count = 0;
    for (const auto& [window, table] : tables_) count += table.index.size();
    return count - emitted_;
  }

  void save(EntryWriter& out) override {
    for (const Window& window : std::exchange(closed_, {})) {
      out.enter_scope(window);
      out.drop_scope();
    }
    if (forgotten_ < emitted_) {
      auto& [window, table] = *tables_.begin();
      for (; forgotten_ < emitted_; ++forgotten_) table.changed_keys.forget(forgotten_, table.index.key(forgotten_));
      if (!std::exchange(table.has_changed, true)) changed_.push_back(window);
    }
    if (out.is_whole()) {
      for (auto& [window, table] : tables_) save(window, table, out);
    } else {
      for (const Window& window : changed_) {
        if (const auto found = tables_.find(window); found != tables_.end()) save(window, found->second, out);
      }
    }
    changed_.clear();
    has_chain_ = !empty();
  }

  void load(const EntryReader& in) override {
    std::string last_scope;
    Table* table = nullptr;
    in.for_each([&](std::string_view scope, const Key& key, uint32_t hash, Decoder& value) {
      if (table == nullptr || scope != last_scope) {
        Decoder window(last_scope = scope);
        table = &table_for(tables_, read_window(window), *prototype_);
        table->is_saved = true;
      }
      const uint32_t id = table->index.insert(key, hash);
      table->accumulators->grow(table->index.id_limit());
      table->accumulators->decode(id, value);
      table->changed_keys.mark_restored(id);
    });
    has_chain_ = true;
  }

 private:
  /// Results between two looks at the clock.
  static constexpr size_t kStride = 256;

  struct Table : WindowTable {
    ChangedKeys changed_keys;
    bool has_changed = false;
    bool is_saved = false;
  };

  static void save(const Window& window, Table& table, EntryWriter& out) {
    out.enter_scope(window);
    table.changed_keys.save(out, table.index,
                            [&](uint32_t id, Encoder& value) { table.accumulators->encode(id, value); });
    table.has_changed = false;
    table.is_saved = true;
  }

  std::shared_ptr<const Accumulators> prototype_;
  std::map<Window, Table> tables_;
  /// The ids of the first table below these have been emitted, and erased from what is saved.
  uint32_t emitted_ = 0;
  uint32_t forgotten_ = 0;
  /// Windows since the last save, noted only once there is one.
  bool has_chain_ = false;
  std::vector<Window> changed_;
  std::vector<Window> closed_;
  WindowSplitter splitter_;
  LargeVector<uint32_t> ids_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_single_pane_group(const Reduction& reduction) {
  return std::make_unique<SinglePaneGroup>(reduction.prototype);
}

}  // namespace millrace
