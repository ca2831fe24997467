#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/catalog/overwritable.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/plan/optimizer.hpp>
#include <millrace/engine/sql/plan/traits.hpp>
#include <millrace/engine/sql/session.hpp>
#include <millrace/engine/sql/syntax/lexer.hpp>

#include <fmt/core.h>

#include <set>
#include <tuple>

namespace millrace::sql {

namespace {

using Kind = syntax::Statement::Kind;
using Lines = std::vector<std::vector<std::string>>;

Query listing(const std::vector<std::string>& names, const Lines& lines) {
  Query query;
  Values values;
  for (const std::string& name : names) {
    query.columns.push_back(values.columns.emplace_back(Attribute::make(name, TypeId::varchar)));
  }
  for (const std::vector<std::string>& line : lines) {
    Exprs& row = values.rows.emplace_back();
    for (const std::string& text : line) row.push_back(text_constant(text));
  }
  query.plan = make_rel(std::move(values));
  return query;
}

/// With text in place of the types that no format has.
RelPtr storable(const RelPtr& plan) {
  bind::Projection projection;
  bool differs = false;
  for (const Attribute& column : plan->columns) {
    const TypeId id = column.type.id();
    const bool is_stored = id != TypeId::null && id != TypeId::interval && id != TypeId::month_interval;
    projection.add(is_stored ? reference(column) : cast(reference(column), TypeId::varchar), column.name);
    differs = differs || !is_stored;
  }
  return differs ? projection.apply_alone(plan) : plan;
}

/// A name that is taken gets _1, _2 and so on after it.
Columns with_distinct_names(const Attributes& attributes) {
  Columns columns(attributes.begin(), attributes.end());
  std::set<std::string> taken;
  for (const Column& column : columns) taken.insert(column.name);
  std::map<std::string, size_t> last_suffix;
  for (Column& column : columns) {
    const auto [last, is_first] = last_suffix.try_emplace(column.name, 0);
    if (is_first) continue;
    do {
      column.name = fmt::format("{}_{}", last->first, ++last->second);
    } while (!taken.insert(column.name).second);
  }
  return columns;
}

void check_overwriting(const Table& target, const syntax::Statement& insert, bool is_endless) {
  const auto* const replaced = is_endless ? nullptr : dynamic_cast<const Overwritable*>(&target);
  if (insert.replaces && replaced == nullptr) {
    throw GraphError(fmt::format("{} can only add to {}; use INSERT INTO", is_endless ? "endless input" : "a query",
                                 target.description()));
  }
  if (!insert.replaces && !insert.is_explained && replaced != nullptr && replaced->is_occupied()) {
    throw GraphError(
        target.description() +
        " exists, and rows cannot be added to a file; to replace it, write INSERT OVERWRITE in place of INSERT INTO");
  }
}

Query explanation(const Query& query, const Settings& settings) {
  Lines lines;
  if (query.target) lines.push_back({"Insert into " + query.target->description()});
  for (const std::string& line : explain(*query.plan, settings)) lines.push_back({query.target ? "  " + line : line});
  Query report = listing({"plan"}, lines);
  report.is_report = true;
  return report;
}

}  // namespace

struct Script::Parsed : syntax::Tree {
  using Tree::Tree;
};

Script::Script(std::string text, std::string origin)
    : parsed_(std::make_shared<const Parsed>(std::move(text), std::move(origin))) {}

size_t Script::size() const { return parsed_->statements.size(); }

bool Script::gives_rows(size_t statement) const {
  const syntax::Statement& written = parsed_->statements.at(statement);
  const bool defines = written.kind == Kind::create_table || written.kind == Kind::create_view ||
                       written.kind == Kind::drop_table || written.kind == Kind::drop_view;
  return written.kind == Kind::insert ? written.is_explained : !defines;
}

bool Script::is_complete(std::string_view text) {
  syntax::Lexer lexer(text);
  bool ends = false;
  for (syntax::Token token = lexer.next(); token.kind != syntax::Token::Kind::end; token = lexer.next())
    ends = token.is(";");
  return ends;
}

struct Session::State {
  void create(const std::shared_ptr<const syntax::Tree>& tree, const syntax::Statement& statement);
  void drop(const syntax::Statement& statement);
  Query list_tables() const;
  Query plan(const syntax::Source& source, const syntax::Statement& statement, GraphBuilder& builder) const;

  Catalog catalog;
  Settings settings;
  bind::Definitions definitions;
};

void Session::State::create(const std::shared_ptr<const syntax::Tree>& tree, const syntax::Statement& statement) {
  // Nothing is opened before a query uses it, since a look at a pipe would take rows from it.
  if (statement.kind == Kind::create_table) std::ignore = bind::Declaration(catalog, tree->source, statement);
  const std::vector<std::string> names = bind::keys_of(definitions);
  const std::string& name = statement.subject.name.text;
  if (const auto known = bind::find_name(name, names, "table")) {
    if (statement.is_conditional) return;
    if (!statement.replaces)
      throw GraphError(bind::in_quotes(names[*known]) + " exists already; use CREATE OR REPLACE");
    definitions.erase(names[*known]);
  }
  definitions[name] = {nullptr, tree, &statement};
}

void Session::State::drop(const syntax::Statement& statement) {
  const bool drops_view = statement.kind == Kind::drop_view;
  const std::string_view noun = drops_view ? "view" : "table";
  const std::vector<std::string> names = bind::keys_of(definitions);
  const std::string& name = statement.subject.name.text;
  if (statement.is_conditional && !bind::find_name(name, names, noun)) return;
  const auto known = definitions.find(names[bind::require_name(name, names, noun)]);
  if (known->second.is_view() != drops_view) {
    throw GraphError(bind::in_quotes(name) +
                     (drops_view ? " is a table; use DROP TABLE" : " is a view; use DROP VIEW"));
  }
  definitions.erase(known);
}

Query Session::State::list_tables() const {
  Lines lines;
  lines.reserve(definitions.size());
  for (const auto& [name, definition] : definitions) lines.push_back({name, definition.is_view() ? "view" : "table"});
  return listing({"name", "kind"}, lines);
}

Query Session::State::plan(const syntax::Source& source, const syntax::Statement& statement,
                           GraphBuilder& builder) const {
  bind::Binder binder(catalog, definitions, settings, builder, source);
  Query query{binder.query(*statement.subject.query)};
  if (statement.kind == Kind::describe) {
    Lines lines;
    for (const Column& column : with_distinct_names(query.plan->columns))
      lines.push_back({column.name, to_string(column.type)});
    return listing({"name", "type"}, lines);
  }
  if (statement.kind == Kind::insert) query.target = binder.insert(statement, query.plan);
  query.plan = storable(query.plan);
  query.columns = with_distinct_names(query.plan->columns);
  query.plan = optimize(query.plan, settings);
  const Traits traits = traits_of(*query.plan);
  if (query.target && traits.is_updating && query.target->updates() == Updates::refused) {
    const std::string advice = query.target->advice_on_updates();
    source.fail(statement.target->name.at,
                fmt::format("this query revises its rows, and {} can only be added to; {}", query.target->description(),
                            advice.empty() ? "group by a window, so that each row is final" : advice));
  }
  if (query.target) {
    bind::located(source, statement.target->name.at,
                  [&] { check_overwriting(*query.target, statement, traits.is_endless); });
  }
  return statement.is_explained ? explanation(query, settings) : query;
}

Session::Session(Catalog catalog, Settings settings)
    : state_(std::make_unique<State>(State{std::move(catalog), settings})) {
  for (const auto& [name, table] : state_->catalog.tables) state_->definitions[name] = {table};
}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

const Settings& Session::settings() const { return state_->settings; }

std::optional<Query> Session::prepare(const Script& script, size_t statement, GraphBuilder& builder) {
  const syntax::Source& source = script.parsed_->source;
  const syntax::Statement& written = script.parsed_->statements.at(statement);
  switch (written.kind) {
    case Kind::create_table:
    case Kind::create_view:
      bind::located(source, written.subject.name.at, [&] { state_->create(script.parsed_, written); });
      return std::nullopt;
    case Kind::drop_table:
    case Kind::drop_view:
      bind::located(source, written.subject.name.at, [&] { state_->drop(written); });
      return std::nullopt;
    case Kind::show_tables:
      return state_->list_tables();
    default:
      return bind::located(source, written.at, [&] { return state_->plan(source, written, builder); });
  }
}

}  // namespace millrace::sql
