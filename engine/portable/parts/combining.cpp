#include <millrace/engine/portable/parts/combining.hpp>
#include <millrace/engine/runtime/weighing.hpp>
#include <millrace/engine/state/entries.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/window_table.hpp>

#include <algorithm>
#include <numeric>

// A packet's contents are runs of one window: the window, the number of entries, and each one's sized key and its
// accumulator.

namespace millrace::portable {

namespace {

constexpr uint32_t kEndlessBuckets = 256;
constexpr size_t kMostHeldEntries = size_t{1} << 21;
constexpr size_t kEmittedAtOnce = 1024;

bool counts_elements(const Trigger& trigger) {
  return (trigger.kind() == Trigger::Kind::after_count && trigger.count() > 1) ||
         std::ranges::any_of(trigger.children(), counts_elements);
}

class Precombiner final : public Operator {
 public:
  Precombiner(NodeContext& context, const ElementType& type, const Combining& combining)
      : Operator(context),
        type_(type),
        combining_(combining),
        reduction_(combining.reduction),
        late_(combining.windowing),
        sends_each_(counts_elements(combining.windowing.trigger) ||
                    combining.windowing.timestamp_combiner != TimestampCombiner::end_of_window) {}

  bool has_open_bundle() const override { return !tables_.empty(); }
  void end_bundle() override { flush(std::nullopt); }

 private:
  struct Entry {
    uint32_t bucket;
    uint32_t id;
    const WindowTables::value_type* table;
  };

  void process(const Batch& batch) override {
    const Selection timely = late_.timely_rows(batch, context().watermark(), context());
    keys_.clear();
    add_keys(reduction_.read_keys, batch, keys_);
    for (size_t i = 0; sends_each_ && i < timely.size; ++i) {
      const auto row = static_cast<uint32_t>(timely[i]);
      add(batch, batch.windows[row], {&row, 1});
      flush(batch.timestamps[row]);
    }
    if (sends_each_ || timely.size == 0) return;
    splitter_.split(batch.windows, timely, [&](const Window& window, Selection rows) { add(batch, window, rows); });
    if (!reduction_.shrinks) bytes_ += timely.size * weigh_middle_row(type_, batch, timely);
    if (entries_ >= kMostHeldEntries || bytes_ >= kMostHeldBytes) flush(std::nullopt);
  }

  void add(const Batch& batch, const Window& window, Selection rows) {
    WindowTable& table = table_for(tables_, window, *reduction_.prototype);
    const size_t before = table.index.size();
    ids_.resize(rows.size);
    table.insert(keys_.span(), rows, ids_.data());
    table.accumulators->add(batch, rows, ids_.data());
    entries_ += table.index.size() - before;
  }

  /// Without a timestamp, each packet gets the last one of its window.
  void flush(std::optional<Timestamp> timestamp) {
    std::vector<Entry> entries;
    for (const auto& table : tables_) {
      const KeySpan keys = table.second.index.keys();
      for (uint32_t id = 0; id < table.second.index.size(); ++id) {
        entries.push_back({bucket_for(keys.hashes[id], id), id, &table});
      }
      if (combining_.windows == Combining::Windows::inside) continue;
      send(entries, timestamp.value_or(table.first.max_timestamp()), table.first);
      entries.clear();
    }
    send(entries, Timestamp::min(), Window::global());
    context().flush();
    tables_.clear();
    entries_ = bytes_ = 0;
  }

  uint32_t bucket_for(uint32_t hash, uint32_t id) const {
    if (combining_.windows == Combining::Windows::of_keys) return id;
    return bucket_of(hash, combining_.windows == Combining::Windows::inside ? kFiniteBuckets : kEndlessBuckets);
  }

  void send(std::vector<Entry>& entries, Timestamp timestamp, const Window& window) {
    std::ranges::stable_sort(entries, {}, &Entry::bucket);
    Outlet& out = context().output();
    for (auto at = entries.begin(); at != entries.end();) {
      const Entry first = *at;
      Encoder& contents = sender_.begin();
      while (at != entries.end() && at->bucket == first.bucket) {
        const auto& [own_window, table] = *at->table;
        const auto end = std::find_if(at, entries.end(), [&](const Entry& other) {
          return other.bucket != first.bucket || other.table != at->table;
        });
        write_window(own_window, contents);
        contents.varint(end - at);
        for (; at != end; ++at) {
          contents.sized(table.index.key(at->id).bytes());
          table.accumulators->encode(at->id, contents);
        }
      }
      out.stamp(timestamp, window, {});
      if (combining_.windows == Combining::Windows::of_keys) {
        sender_.send(first.table->second.index.key(first.id).bytes(), out);
      } else {
        sender_.send(first.bucket, out);
      }
    }
  }

  const ElementType& type_;
  const Combining& combining_;
  const Reduction& reduction_;
  LateFilter late_;
  bool sends_each_;
  PacketSender sender_;
  WindowTables tables_;
  size_t entries_ = 0;
  size_t bytes_ = 0;
  KeyColumn keys_;
  std::vector<uint32_t> ids_;
  WindowSplitter splitter_;
};

class Merger final : public Operator {
 public:
  Merger(NodeContext& context, const Combining& combining)
      : Operator(context),
        prototype_(*combining.reduction.prototype),
        runner_fires_(combining.windows == Combining::Windows::of_keys),
        partials_(prototype_.clone()) {}

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size; ++row) {
      const PacketGroup& group = batch.values<PacketGroup>()[row];
      WindowTables tables;
      const std::optional<Window> merged = runner_fires_ ? std::optional(batch.windows[row]) : std::nullopt;
      if (merged) {
        // A pane may be empty.
        WindowTable& table = table_for(tables, *merged, prototype_);
        const Key key = Key::of(group.key.data);
        table.index.insert(key, key.hash());
        table.accumulators->grow(1);
      }
      for (const std::string_view contents : contents_of(group)) {
        for (Decoder in(contents); in.remaining() > 0;) {
          const Window window = read_window(in);
          merge(in, table_for(tables, merged.value_or(window), prototype_));
        }
      }
      for (auto& [window, table] : tables) {
        context().output().stamp(merged ? batch.timestamps[row] : window.max_timestamp(), window,
                                 merged ? batch.panes[row] : PaneInfo::only());
        emit(table);
      }
    }
    context().flush();
  }

  void merge(Decoder& in, WindowTable& table) {
    const size_t count = in.varint();
    if (count > in.remaining()) Decoder::fail("a packet ends among its accumulators");
    partials_->grow(count);
    keys_.clear();
    keys_.add(count, [&](size_t i) {
      const Key key = Key::of(in.sized());
      partials_->decode(static_cast<uint32_t>(i), in);
      return key;
    });
    ids_.resize(count);
    table.insert(keys_.span(), Selection::all(count), ids_.data());
    table.accumulators->merge(*partials_, Selection::all(count), ids_.data());
    partials_->reset(Selection::all(count));
  }

  void emit(WindowTable& table) {
    for (uint32_t first = 0; first < table.index.size(); first += kEmittedAtOnce) {
      ids_.resize(std::min(kEmittedAtOnce, table.index.size() - first));
      std::iota(ids_.begin(), ids_.end(), first);
      table.accumulators->emit(&table.index.key(first), ids_.data(), ids_.size(), Accumulators::After::discard,
                               context().output());
    }
  }

  const Accumulators& prototype_;
  bool runner_fires_;
  std::unique_ptr<Accumulators> partials_;
  KeyColumn keys_;
  std::vector<uint32_t> ids_;
};

}  // namespace

Implementation precombine(ElementTypePtr type, Combining combining) {
  return {.make_operator = [type = std::move(type), combining = std::move(combining)](NodeContext& context) {
    return std::make_unique<Precombiner>(context, *type, combining);
  }};
}

Implementation merge_and_extract(Combining combining) {
  return {.make_operator = [combining = std::move(combining)](NodeContext& context) {
    return std::make_unique<Merger>(context, combining);
  }};
}

}  // namespace millrace::portable
