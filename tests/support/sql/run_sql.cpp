#include "support/sql/run_sql.hpp"

#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/sink.hpp>
#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/exec/lower.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <set>

namespace support {

namespace {

namespace sql = mr::sql;
using TakeBatch = std::function<void(const sql::Result&, const mr::Batch&, mr::Timestamp now)>;

class Taker final : public mr::Stage {
 public:
  Taker(const mr::StageContext& context, sql::Result result, TakeBatch take)
      : inbox_(context), result_(std::move(result)), take_(std::move(take)) {}

  std::unique_ptr<mr::Operator> make_inlet(mr::NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }
  void run(mr::Step& step) override {
    for (inbox_.collect(); !inbox_.empty(); inbox_.pop_front()) take_(result_, inbox_[0].elements.batch(), step.now());
  }
  void save(mr::Step& /*step*/, mr::SavedState& /*state*/) override {}

 private:
  mr::OrderedInbox inbox_;
  sql::Result result_;
  TakeBatch take_;
};

struct TakeAll {
  sql::Result result;
  TakeBatch take;

  void expand(const mr::AnyCollection& input) const {
    mr::define_sink(
        input, "", [*this](const mr::StageContext& context) { return std::make_unique<Taker>(context, result, take); });
  }
};

SqlOutput run_script(const std::string& text, const SqlSetup& setup, const TakeBatch& take) {
  const sql::Script script(text, "query");
  sql::Session session(setup.catalog, setup.settings);
  mr::PipelineOptions options = setup.options;
  if (!options.file_system) options.file_system = std::make_shared<MemoryFiles>();
  SqlOutput output;
  for (size_t i = 0; i < script.size(); ++i) {
    const mr::Pipeline pipeline(options);
    const std::optional<sql::Query> query = session.prepare(script, i, pipeline.begin().builder());
    if (!query) continue;
    const sql::Result result = sql::apply_query(pipeline.begin(), *query, session.settings());
    if (i + 1 == script.size() && !query->target) result.records | TakeAll{result, take};
    output = {result.columns, result.is_updating};
    for (bool is_done = false; !is_done;) {
      mr::PipelineResult job = pipeline.run();
      is_done = job.wait_until_finish() != mr::JobState::stopped;
      output.rejects = static_cast<int64_t>(job.rejects().bad + job.rejects().late);
    }
  }
  return output;
}

class HeldTable final : public sql::Table {
 public:
  HeldTable(const std::string& query, size_t count, size_t per_event, std::optional<double> estimate)
      : per_event_(per_event), estimate_(estimate) {
    const auto keep = [&](const sql::Result& result, const mr::Batch& batch, mr::Timestamp /*now*/) {
      for (size_t row = 0; row < batch.size && rows_.size() < count; ++row) {
        std::vector<mr::Cell>& cells = rows_.emplace_back();
        for (size_t at = 0; at < result.columns.size(); ++at) {
          cells.push_back(sql::copy(result.columns[at].type, sql::Records(batch, result.width())[row][at], arena_));
        }
      }
    };
    columns_ = run_script(query, {}, keep).columns;
  }

  std::string description() const override { return per_event_ > 0 ? "a test stream" : "a test table"; }
  const sql::Columns& columns() const override { return columns_; }
  sql::TableFacts facts() const override { return {.is_endless = per_event_ > 0, .rows = estimate_}; }

  mr::AnyCollection read(const mr::PBegin& begin, const std::vector<sql::Wanted>& wanted) const override {
    sql::Flow all{per_event_ > 0 ? play(begin) : create(begin)};
    for (const sql::Column& column : columns_) all.columns.push_back(sql::Attribute::make(column.name, column.type));
    sql::Attributes chosen;
    for (const sql::Wanted& one : wanted) chosen.push_back(all.columns[one.position]);
    return sql::calculate(all, nullptr, sql::passing_on(chosen)).records;
  }

 private:
  mr::AnyCollection play(const mr::PBegin& begin) const {
    mr::detail::TestScript script(sql::record_type(columns_));
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (row % per_event_ == 0) {
        script.advance_clock(mr::Duration(1));
        script.begin_elements();
      }
      script.add_element(rows_[row].data(), mr::Timestamp::min());
    }
    script.advance_clock(mr::Duration(1));
    mr::GraphBuilder::Scope scope(begin.builder(), "Play", false);
    const mr::AnyCollection output = script.define(begin.builder());
    scope.finish({}, {output.id()});
    return output;
  }

  mr::AnyCollection create(const mr::PBegin& begin) const {
    auto held = std::make_shared<mr::detail::HeldValues>();
    held->type = sql::record_type(columns_);
    held->column = held->type->make_column();
    held->column->reserve(rows_.size());
    for (const std::vector<mr::Cell>& row : rows_) {
      held->column->assign(held->size++, {.slots = row.data(), .size = 1}, mr::Selection::all(1), &held->arena);
    }
    const mr::AnyCollection impulse = begin | mr::Impulse();
    return sql::step("Read", {impulse},
                     [&] { return mr::detail::define_read(impulse, held->type, mr::detail::source_of(held)); });
  }

  size_t per_event_;
  std::optional<double> estimate_;
  sql::Columns columns_;
  std::vector<std::vector<mr::Cell>> rows_;
  mr::StringArena arena_;
};

}  // namespace

Lines SqlOutput::lines() const {
  Lines all;
  for (const Row& row : rows) {
    all.push_back(is_updating ? std::string(sql::kChangeNames[static_cast<size_t>(row.change)]) + '|' + row.text
                              : row.text);
  }
  return all;
}

Lines SqlOutput::sorted(int64_t clock) const {
  std::multiset<std::string> present;
  for (const Row& row : rows) {
    if (row.clock > clock) break;
    if (!sql::retracts(row.change)) {
      present.insert(row.text);
    } else if (present.extract(row.text).empty()) {
      throw std::logic_error("the changelog takes back a row that it has not given: " + row.text);
    }
  }
  return {present.begin(), present.end()};
}

SqlOutput run_sql(const std::string& script, const SqlSetup& setup) {
  std::vector<SqlOutput::Row> rows;
  std::vector<mr::Layout> layouts;
  SqlOutput output =
      run_script(script, setup, [&](const sql::Result& result, const mr::Batch& batch, mr::Timestamp now) {
        while (layouts.size() < result.columns.size())
          layouts.push_back(sql::cell_layout(result.columns[layouts.size()].type));
        for (size_t row = 0; row < batch.size; ++row) {
          const mr::Cell* const record = sql::Records(batch, result.width())[row];
          mr::Encoder text;
          for (size_t at = 0; at < layouts.size(); ++at) {
            if (at > 0) text.byte('|');
            record[at].is_null() ? text.raw("NULL") : mr::show_text(layouts[at], record + at, text);
          }
          const auto change = static_cast<sql::Change>(result.is_updating ? record[layouts.size()].low : 0);
          rows.push_back({std::string(text.view()), change, now.millis()});
        }
      });
  output.rows = std::move(rows);
  return output;
}

sql::TablePtr stream_table(const std::string& query, size_t per_event) {
  return std::make_shared<HeldTable>(query, SIZE_MAX, per_event, std::nullopt);
}

sql::TablePtr finite_table(const std::string& query, size_t count, std::optional<double> estimate) {
  return std::make_shared<HeldTable>(query, count, 0, estimate);
}

void add_table_type(SqlSetup& setup, const std::string& name, const sql::TablePtr& table) {
  setup.catalog.table_types.push_back(
      {name, std::nullopt,
       [table](const sql::TableDefinition& /*definition*/, mr::GraphBuilder& /*builder*/) { return table; }});
}

std::vector<mr::PipelineOptions> hard_sql_ways() {
  std::vector<mr::PipelineOptions> ways = hard_ways();
  ways.push_back(with_restarts({.threads = 2}));
  for (mr::PipelineOptions& way : ways) way.log_level = mr::LogLevel::error;
  return ways;
}

}  // namespace support
