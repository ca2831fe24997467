#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/ranges.hpp>
#include <millrace/connectors/database/trino/statement.hpp>
#include <millrace/connectors/database/trino/types.hpp>
#include <millrace/connectors/database/trino/values.hpp>

#include <algorithm>

namespace millrace::database::trino {
namespace {

std::string in_utc(const Column& column, const std::string& expression) {
  return has_time_zone(column) ? expression + " AT TIME ZONE 'UTC'" : expression;
}

/// A NULL inside an array or a row would fail the sort.
bool can_be_sorted(const Column& column) {
  return (is_scalar(column.kind) && column.kind != Kind::string) || suits_ranges(column) || column.base == "char" ||
         column.base.starts_with("time") || column.base.starts_with("interval") || column.base == "ipaddress";
}

class HttpSession final : public Session {
 public:
  HttpSession(const ReadPlan& plan, const std::stop_token& stop)
      : plan_(plan), from_(" FROM " + plan.options.relation.sql(plan.connection)), client_(plan.connection, stop) {}

  Division divide() override {
    if (plan_.options.splits == 1) return {};
    if (!wants_ranges(plan_.options) && (!plan_.options.relation.query.empty() || is_view())) return undivided(plan_);
    return divide_by_column(plan_, [&](const std::vector<const Column*>& columns) { return survey(columns); });
  }

  void fetch(const std::string& range, bool is_repeatable, FunctionRef<void(std::string_view)> take) override {
    std::string values;
    std::string order;
    size_t position = 0;
    for (const Layout::Member& member : plan_.layout->members) {
      const Column& column = plan_.column_of(member);
      const std::string name = quote_name(column.name);
      values += (position++ == 0 ? "" : ", ") + (member.layout.type.kind == Kind::string ? name : in_utc(column, name));
      if (is_repeatable && can_be_sorted(column))
        order += (order.empty() ? " ORDER BY " : ", ") + std::to_string(position);
    }
    client_.run(fmt::format("SELECT {}{}{}{}", values.empty() ? "true" : values, from_, plan_.where(range), order),
                take);
  }

 private:
  bool is_view() const {
    const DatabaseConnection& connection = plan_.connection;
    std::vector<std::string> parts = split_table_name(plan_.options.relation.table);
    if (parts.size() == 1) parts.insert(parts.begin(), connection.schema);
    if (parts.size() == 2) parts.insert(parts.begin(), connection.catalog);
    bool is_found = false;
    client_.run(
        fmt::format("SELECT 1 FROM {}.information_schema.tables WHERE table_schema = lower({}) "
                    "AND table_name = lower({}) AND table_type = 'VIEW'",
                    quote_name(parts[0]), quote_text(connection.kind, parts[1]), quote_text(connection.kind, parts[2])),
        [&](std::string_view /*row*/) { is_found = true; });
    return is_found;
  }

  /// One scan takes a random sample of each column, which unlike approx_percentile works for every type.
  Survey survey(const std::vector<const Column*>& columns) const {
    const size_t sample_size = std::max<size_t>(1000, 2 * plan_.options.splits);
    std::string select = "SELECT count(*)";
    Description result{.columns = {parse_type("bigint")}};
    for (const Column* const column : columns) {
      select += fmt::format(
          ", count({0}), transform(array_sort(min_by({0}, random(), {1}) FILTER (WHERE {0} IS NOT NULL)), "
          "x -> CAST({2} AS varchar))",
          quote_name(column->name), sample_size, in_utc(*column, "x"));
      result.columns.push_back(parse_type("bigint"));
      result.columns.push_back(parse_type("array(varchar)"));
    }
    for (size_t i = 0; i < result.columns.size(); ++i) result.columns[i].name = std::to_string(i);
    const Layout layout = row_layout(result.schema());
    Encoder text;
    client_.run(select + from_ + plan_.where(), [&](std::string_view row) { text.raw(row); });
    Row found;
    make_decoder(result.columns, layout)->decode(text.view(), &found);

    Survey survey{.rows = static_cast<double>(found.get<int64_t>(0))};
    for (size_t i = 0; i < columns.size(); ++i) {
      Survey::Values& values = survey.columns.emplace_back();
      values.count = static_cast<double>(found.get<int64_t>(1 + (2 * i)));
      if (values.count == 0) continue;
      for (const Value& value : found.get<Value::Array>(2 + (2 * i))) {
        values.quantiles.push_back(
            fmt::format("CAST({} AS {})", quote_value(plan_.connection.kind, value), columns[i]->type));
      }
    }
    return survey;
  }

  const ReadPlan& plan_;
  const std::string from_;
  const Client client_;
};

}  // namespace

Description describe(const DatabaseConnection& connection, const Relation& relation) {
  const Client client(connection, {});
  return {.columns = client.run("SELECT * FROM " + relation.sql(connection) + " LIMIT 0", [](std::string_view) {})};
}

std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop) {
  return std::make_unique<HttpSession>(plan, stop);
}

std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan) {
  std::vector<Column> columns;
  columns.reserve(plan.layout->members.size());
  for (const Layout::Member& member : plan.layout->members) columns.push_back(plan.column_of(member));
  return make_decoder(std::move(columns), *plan.layout);
}

}  // namespace millrace::database::trino
