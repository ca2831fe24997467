#pragma once

#include <millrace/engine/sql/syntax/cursor.hpp>

namespace millrace::sql::syntax {

/// Recursive descent that never backtracks. It puts its nodes in the tree, and throws SqlError.
class Parser : private Cursor {
 public:
  explicit Parser(Tree& tree) : Cursor(tree.source), tree_(tree) {}

  std::vector<Statement> statements();

 private:
  /// How tightly an operator binds.
  enum class Power : uint8_t {
    lowest,
    disjunction,
    conjunction,
    negation,
    test,
    comparison,
    membership,
    concatenation,
    sum,
    product,
    zone,
    sign
  };

  // parse_statement.cpp
  Statement statement();
  void create(Statement& statement);
  void insert(Statement& statement);
  void table_element(TableClauses& table);
  void table_options(TableClauses& table);
  void primary_key(TableClauses& table, size_t at, Names columns);

  // parse_query.cpp
  Query& add_query(Query::Kind kind, size_t at);
  const Query* query();
  const Query* query_in_parentheses();
  std::vector<NamedQuery> with_clause();
  Query* set_operations(bool only_intersect);
  Query* simple_query();
  Query* all_of(const Relation* table);
  void select(Select& select);
  SelectItem select_item();
  const Term* grouping_element();
  Order order_by();
  void limits(Query& query);
  std::optional<Name> alias();
  /// For where a clause may follow, and something else does.
  [[noreturn]] void unexpected_after_query(std::string_view wanted) const;

  // parse_from.cpp
  Relation& add_relation(Relation::Kind kind);
  Relation* from_clause();
  std::optional<JoinClause> join_clause();
  void regroup_after_comma(std::vector<JoinClause>& joins);
  Relation* relation();
  Relation* bare_relation();
  Relation* table_or_location();
  Relation* table_function();
  void window_arguments(Relation& windows);

  // parse_expression.cpp
  Term* add_term(Term::Kind kind, size_t at, std::string text = {}, Terms args = {});
  Term* operation(size_t at, std::string name, Terms args);
  const Term* expression(Power above = Power::lowest);
  Terms expressions();
  Power next_power() const;
  const Term* infix(const Term* left, Power power);
  const Term* test(const Term* value);
  const Term* comparison(const Term* left);
  const Term* membership(const Term* value);
  const Term* any_row(size_t at, const Term* value, std::string comparison);
  const Term* prefixed();
  const Term* suffixed(const Term* value);
  const Term* primary();
  const Term* parenthesized();
  const Term* after_keyword();
  const Term* case_expression();
  const Term* collection(std::string name);
  const Term* interval();

  // parse_call.cpp
  const Term* call();
  bool special_arguments(Term& call);
  void trim_arguments(Term& call);
  void keyword_arguments(Term& call, Words keywords);
  const Term* unit();
  void ordinary_arguments(Term& call);
  Modifiers& modifiers_of(Term& call);
  void null_treatment(Term& call);
  void call_suffixes(Term& call);
  OverClause over_clause();
  Bound frame_bound();

  // parse_type.cpp
  Type type();
  Type bare_type();
  Type row_type();
  Type decimal_type();
  int small_number();
  void skip_precision();
  /// None, or those of `unit [TO unit]`, in upper case.
  Names interval_units();

  Tree& tree_;
  size_t question_marks_ = 0;
};

}  // namespace millrace::sql::syntax
