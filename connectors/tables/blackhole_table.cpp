#include <millrace/connectors/tables/benchmark_tables.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/runtime/sink.hpp>

namespace millrace {
namespace tables {
namespace {

using Words = uint64_t __attribute__((vector_size(16)));

Words load(const char* at) {
  Words words;
  std::memcpy(&words, at, sizeof words);
  return words;
}

/// Folds every byte of a column in, and some of the padding after text.
Words read_column(const sql::Type& type, sql::Vector cells, size_t count) {
  Words sum{};
  const sql::Storage storage = type.storage();
  for (size_t row = 0; row < count; ++row) {
    const Cell& cell = cells[row];
    sum += load(reinterpret_cast<const char*>(&cell));
    if (storage < sql::Storage::text || cell.is_null()) continue;
    if (storage == sql::Storage::items) {
      for (size_t i = 0; i < cell.items().size(); ++i) sum += read_column(type.item_type(i), {&cell.items()[i]}, 1);
      continue;
    }
    const std::string_view text = cell.text();
    for (const char* at = text.data(); at < text.data() + text.size(); at += 3 * sizeof(Words)) {
      sum += load(at) + load(at + sizeof(Words)) + load(at + (2 * sizeof(Words)));
    }
  }
  return sum;
}

class Blackhole final : public Stage {
 public:
  Blackhole(sql::Columns columns, size_t width, bool is_updating)
      : columns_(std::move(columns)), width_(width), is_updating_(is_updating) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context, *this);
  }
  void run(Step& /*step*/) override {}
  /// The rows so far, and those of them that take another back, as varints.
  void save(Step& /*step*/, SavedState& state) override {
    state.bytes.varint(rows_);
    state.bytes.varint(retractions_);
  }
  void restore(Step& /*step*/, const SavedState& state) override {
    Decoder in(state.bytes.view());
    rows_ = in.varint();
    retractions_ = in.varint();
  }
  void commit() override { log::info("discarded {} rows, which leave {}", rows_.load(), rows_ - (2 * retractions_)); }

 private:
  class Inlet final : public Operator {
   public:
    Inlet(NodeContext& context, Blackhole& sink) : Operator(context), sink_(sink) {}

   private:
    void process(const Batch& batch) override {
      const sql::Records records(batch, sink_.width_);
      for (size_t at = 0; at < sink_.columns_.size(); ++at) {
        const Words sum = read_column(sink_.columns_[at].type, records.column(at), batch.size);
        seen_ = sum[0] ^ sum[1];
      }
      uint64_t retractions = 0;
      for (size_t row = 0; sink_.is_updating_ && row < batch.size; ++row)
        retractions += sql::retracts(static_cast<sql::Change>(records[row][sink_.width_ - 1].integer())) ? 1 : 0;
      sink_.retractions_.fetch_add(retractions, std::memory_order_relaxed);
      sink_.rows_.fetch_add(batch.size, std::memory_order_relaxed);
      counter_.inc(static_cast<int64_t>(batch.size));
    }

    Blackhole& sink_;
    Counter counter_{"blackhole", "rows"};
    /// So that no compiler leaves the reading out.
    volatile uint64_t seen_ = 0;
  };

  sql::Columns columns_;
  size_t width_;
  bool is_updating_;
  std::atomic<uint64_t> rows_ = 0;
  std::atomic<uint64_t> retractions_ = 0;
};

class BlackholeTable final : public sql::Table {
 public:
  explicit BlackholeTable(const sql::TableDefinition& definition) : columns_(definition.columns) {
    read_properties(definition.properties, "blackhole", {}, [](std::string_view, const std::string&) { return false; });
  }

  std::string description() const override { return "blackhole"; }
  const sql::Columns& columns() const override { return columns_; }
  sql::TableFacts facts() const override { return {}; }
  AnyCollection read(const PBegin& begin, const std::vector<sql::Wanted>& /*wanted*/) const override {
    begin.builder().refuse("a blackhole can only be written to");
  }
  sql::Updates updates() const override { return sql::Updates::changelog; }
  void write(const sql::Result& result) const override {
    const auto make = [columns = result.columns, width = result.width(),
                       is_updating = result.is_updating](const StageContext& /*context*/) {
      return std::make_unique<Blackhole>(columns, width, is_updating);
    };
    define_sink(result.records, "blackhole", make, WindowUse::ignores);
  }

 private:
  sql::Columns columns_;
};

}  // namespace
}  // namespace tables

sql::TableType blackhole_table_type() {
  return {.name = "blackhole", .open = [](const sql::TableDefinition& definition, GraphBuilder& /*builder*/) {
            return std::make_shared<const tables::BlackholeTable>(definition);
          }};
}

}  // namespace millrace
