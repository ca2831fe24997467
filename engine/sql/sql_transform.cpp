#include <millrace/engine/sql/exec/lower.hpp>
#include <millrace/engine/sql/sql_transform.hpp>

#include <boost/algorithm/string/case_conv.hpp>

namespace millrace {

namespace {

std::string in_upper_case(const std::string& name) {
  return boost::algorithm::to_upper_copy(name, std::locale::classic());
}

}  // namespace

SqlTransform::SqlTransform(std::string text) : script_(std::move(text), "query") {}

SqlTransform SqlTransform::with_collection(const std::string& table, const AnyCollection& input,
                                           const detail::LaidOut& elements) const {
  SqlTransform changed = *this;
  if (!changed.catalog_.tables.emplace(table, sql::collection_table(input, elements)).second) {
    throw GraphError("a query has two inputs named " + table);
  }
  return changed;
}

SqlTransform SqlTransform::with_erased(const std::string& function, sql::UserFunction erased) const {
  SqlTransform changed = *this;
  changed.catalog_.functions[in_upper_case(function)] = sql::user_function(in_upper_case(function), std::move(erased));
  return changed;
}

SqlTransform SqlTransform::with_erased(const std::string& function, sql::UserAggregate erased) const {
  SqlTransform changed = *this;
  changed.catalog_.aggregates[in_upper_case(function)] =
      sql::user_aggregate(in_upper_case(function), std::move(erased));
  return changed;
}

SqlTransform SqlTransform::with_constant(const std::string& parameter, sql::ExprPtr value) const {
  SqlTransform changed = *this;
  changed.catalog_.parameters[parameter] = std::move(value);
  return changed;
}

SqlTransform SqlTransform::with_table_type(sql::TableType type) const {
  SqlTransform changed = *this;
  changed.catalog_.table_types.push_back(std::move(type));
  return changed;
}

SqlTransform SqlTransform::with_settings(const sql::Settings& settings) const {
  SqlTransform changed = *this;
  changed.settings_ = settings;
  return changed;
}

AnyCollection SqlTransform::apply(const PBegin& begin, const sql::ResultElements& elements) const {
  sql::Session session(catalog_, settings_);
  for (size_t i = 0; i < script_.size(); ++i) {
    const std::optional<sql::Query> query = session.prepare(script_, i, begin.builder());
    if (!query) continue;
    const bool is_last = i + 1 == script_.size();
    if (!is_last && !query->target) begin.builder().refuse("only its last statement may be a query");
    const sql::Result result = sql::apply_query(begin, *query, settings_);
    if (is_last) return sql::to_elements(result, elements);
  }
  begin.builder().refuse("its last statement must be a query or an INSERT");
}

}  // namespace millrace
