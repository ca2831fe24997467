#pragma once

#include <millrace/engine/sql/bind/definitions.hpp>
#include <millrace/engine/sql/bind/limits.hpp>
#include <millrace/engine/sql/bind/scope.hpp>

namespace millrace::sql::bind {

/// The functions that work only with OVER, in the order of OverCall::Kind.
const std::vector<std::string>& over_function_names();

/// Turns one statement into a plan. Its arguments must outlive it, and it is not used again after it has thrown.
///
/// Inside it, a GraphError without a position gets that of the innermost term, table or query that is being bound.
class Binder {
 public:
  Binder(const Catalog& catalog, const Definitions& definitions, const Settings& settings, GraphBuilder& builder,
         const syntax::Source& source)
      : catalog_(catalog), definitions_(definitions), settings_(settings), builder_(builder), source_(&source) {}

  /// The plan's columns have the names that the query gives them.
  RelPtr query(const syntax::Query& query, Scope* outer = nullptr);
  /// Opens the table of an INSERT, and fits `plan` to its columns.
  TablePtr insert(const syntax::Statement& statement, RelPtr& plan);

 private:
  /// A query of a WITH, and through `earlier` those that it can name.
  struct WithQuery {
    const syntax::NamedQuery* named;
    Scope* outer;
    const WithQuery* earlier;
  };

  template <class Step>
  auto at(size_t position, const Step& step) const {
    return located(*source_, position, step);
  }
  [[noreturn]] void fail(size_t position, std::string_view cause) const { source_->fail(position, cause); }

  // query.cpp
  RelPtr query_body(const syntax::Query& query, Scope* outer);
  RelPtr values(const syntax::Query& query, Scope* outer);
  RelPtr set_operation(const syntax::Query& query, Scope* outer);
  RelPtr order_result(const RelPtr& rel, const syntax::Query& query, Scope* outer);
  SortValues order_by(const syntax::Order& order, const Items& items, Scope& scope);
  RelPtr sort_and_limit(RelPtr rel, const SortValues& order, const syntax::Query& query);
  /// The item that a term of ORDER BY or GROUP BY stands for by its number or its name.
  std::optional<size_t> find_item(const syntax::Term& term, const Items& items) const;

  // select.cpp
  RelPtr select(const syntax::Query& query, Scope* outer);
  Items select_items(const syntax::Select& select, Scope& scope);
  void expand_star(const syntax::SelectItem& star, Scope& scope, Items& items);
  void bind_item(Item& item, Scope& scope);
  RelPtr project(RelPtr rel, const syntax::Query& query, const Items& items, SortValues order);

  // group_by.cpp
  bool has_aggregate(syntax::Terms terms) const;
  bool is_grouped(const syntax::Query& query) const;
  void group_by(const syntax::Select& select, Items& items, const Scope& scope);
  std::vector<KeySet> key_sets(const syntax::Term& term, Items& items, Scope& scope, Grouping& grouping);
  KeySet keys(const syntax::Term& term, Items& items, Scope& scope, Grouping& grouping);
  KeySet item_key(Item& item, Scope& scope, Grouping& grouping);
  KeySet term_key(const syntax::Term& term, Scope& scope, Grouping& grouping);
  WindowCall window_call(std::string name, const syntax::Terms& args, Scope& scope);
  /// Null if it is not one such as TUMBLE_END or GROUPING.
  ExprPtr group_function(const syntax::Term& term, Scope& scope);
  /// In terms of the scope's groups, if it has any.
  ExprPtr settle(const ExprPtr& expr, const Scope& scope);

  // from.cpp
  Rows relation(const syntax::Relation& relation, Scope* outer);
  Rows bare_relation(const syntax::Relation& relation, Scope* outer);
  Rows unnest(const syntax::Relation& relation, RelPtr input, Scope& scope, bool is_outer);
  Rows windows(const syntax::Relation& relation, Scope* outer);
  void rename(Visibles& names, const syntax::Names& aliases) const;
  void apply_alias(const syntax::Relation& relation, Visibles& names) const;

  // joins.cpp
  Rows join(Rows left, const syntax::JoinClause& clause, Scope* outer);
  Rows join_unnest(Rows left, const syntax::JoinClause& clause, Scope* outer);
  ExprPtr share_columns(const syntax::JoinClause& clause, Visibles& names, size_t left_size);
  void attach_to_sides(const Attachments& attachments, RelPtr& left, RelPtr& right);

  // tables.cpp
  Rows table(const syntax::Name& name);
  Rows location(const std::string& text);
  Rows named_query(const syntax::NamedQuery& named, Scope* outer);
  Rows defined(const Definition& definition);
  Rows declared_table(const syntax::Statement& statement);
  Watermark watermark(const syntax::TableClauses& clauses, const Visibles& names);
  TablePtr open(const TableType& type, TableDefinition definition, bool is_target);
  TablePtr open_target(const syntax::Statement& insert, const Attributes& given);

  // expressions.cpp
  ExprPtr expression(const syntax::Term& term, Scope& scope);
  Exprs expressions(std::span<const syntax::Term* const> terms, Scope& scope);
  ExprPtr bare_expression(const syntax::Term& term, Scope& scope);
  /// Settled, and a BOOLEAN. Null for no term.
  ExprPtr condition(const syntax::Term* term, Scope& scope);
  ExprPtr constant_expression(const syntax::Term& term, std::string_view what);
  ExprPtr parameter(const syntax::Term& term) const;
  ExprPtr with_operand(const syntax::Term& term, Scope& scope);
  /// For a value that will be mentioned several times, and must be the same each time.
  ExprPtr evaluated_once(const ExprPtr& value, Scope& scope);

  // columns.cpp
  Visible column(const syntax::Term& term, Scope& scope);
  std::optional<Visible> column_in(const syntax::Names& path, Scope& scope, size_t& names_used) const;
  [[noreturn]] void refuse_column(const syntax::Names& path, const Scope& scope) const;
  Visible field(const ExprPtr& row, const syntax::Name& name) const;
  /// For a column of `owner` that an expression of `scope` names.
  ExprPtr use(ExprPtr value, size_t position, Scope& owner, const Scope& scope);

  // calls.cpp
  bool is_aggregate(const syntax::Term& term) const;
  bool is_aggregate_name(const std::string& name) const;
  ExprPtr function(const syntax::Term& term, Scope& scope);
  ExprPtr aggregate(const syntax::Term& term, Scope& scope);
  AggregateCall aggregate_of(const syntax::Term& term, Exprs args, Scope& scope);
  SortValues sort_values(const syntax::Order& order, Scope& scope);

  // over.cpp
  ExprPtr over(const syntax::Term& term, Scope& scope);
  OverCall over_call(const syntax::Term& term, Scope& scope);
  syntax::OverClause complete(syntax::OverClause clause, std::span<const syntax::NamedWindow> named) const;
  Frame frame(const syntax::FrameClause& clause, const SortValues& order);
  RelPtr apply_analytics(RelPtr rel, const Analytics& analytics);

  // subqueries.cpp
  ExprPtr subquery(const syntax::Term& term, Scope& scope);
  /// Gives its result.
  static ExprPtr add_attachment(Attachment attachment, Scope& scope);
  RelPtr attach(RelPtr rel, const Attachments& attachments);

  const Catalog& catalog_;
  const Definitions& definitions_;
  const Settings& settings_;
  GraphBuilder& builder_;
  /// That of the statement, or of the definition which is being bound.
  const syntax::Source* source_;
  const WithQuery* with_ = nullptr;
  std::vector<const Definition*> open_definitions_;
  std::map<std::string, TablePtr> opened_locations_;
  std::map<const syntax::Statement*, TablePtr> opened_tables_;
  Limits limits_;
};

}  // namespace millrace::sql::bind
