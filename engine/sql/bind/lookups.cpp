#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/bind/lookups.hpp>
#include <millrace/engine/sql/optimize/rewrite.hpp>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

/// A table with its computed columns, or a view of one, taken apart.
struct Asked {
  explicit Asked(const Rel& rel) { add(rel); }

  void add(const Rel& rel) {
    if (const auto* own = rel.as<Scan>()) {
      scan = *own;
      return;
    }
    const auto* const filter = rel.as<Filter>();
    const auto* const project = rel.as<Project>();
    if (filter == nullptr && project == nullptr && rel.as<Watermark>() == nullptr)
      throw GraphError("a lookup takes a table, or a view that only filters one and computes columns");
    add(*rel.inputs[0]);
    if (filter != nullptr) add_terms(filter->condition);
    if (project == nullptr) return;
    for (const auto& [id, value] : definitions(*project)) values[id] = replace_columns(value, values);
  }

  void add_terms(const ExprPtr& condition) {
    for (const ExprPtr& term : conjuncts(condition)) terms.push_back(replace_columns(term, values));
  }

  Scan scan;
  Exprs terms;
  /// The columns that are not the scan's own.
  Replacements values;
};

/// Whether each value of `from` is another one of `to`, which a cast turns back.
bool widens_exactly(const Type& from, const Type& to) {
  if (to.id() == TypeId::float64) return from.is_integer() ? from.id() != TypeId::bigint : from.is_real();
  if (to.id() == TypeId::timestamp) return from.id() == TypeId::date;
  if (to.id() == TypeId::decimal) return from.is_integer() || (from.id() == to.id() && from.scale() <= to.scale());
  return from.is_integer() && to.is_integer();
}

class KeyFinder {
 public:
  explicit KeyFinder(Lookup& lookup)
      : lookup_(lookup), own_(ids_of(lookup.scan.columns)), usable_(lookup.scan.table->lookups()->keys) {}

  /// Makes a key of the term if it can. Returns whether equal keys prove the term.
  bool take(const ExprPtr& term) {
    if (!is_deterministic(*term)) return false;
    if (!mentions(*term, own_)) {
      guards_.push_back(term);
      return false;
    }
    if (!term->is_call("=")) return false;
    const size_t side = mentions(*term->args[0], own_) ? 0 : 1;
    const Expr& asked = *term->args[side];
    ExprPtr value = term->args[1 - side];
    const Expr& key = asked.is_call("CAST") && widens_exactly(asked.args[0]->type, asked.type) ? *asked.args[0] : asked;
    if (!is_free_key(key) || uses_only(*value, {}) || mentions(*value, own_)) return false;
    if (can_fail(*value) && !guards_.empty())
      value = call("CASE", {conjunction(guards_), value, null_constant(value->type)});
    lookup_.keys.push_back(key.column);
    lookup_.values.push_back(try_cast(value, key.type));
    return value->type == key.type || (value->type.is_integer() && key.type.is_integer());
  }

 private:
  bool is_free_key(const Expr& key) const {
    if (!key.is_column() || find(lookup_.keys, key.column.id)) return false;
    const Wanted& wanted = lookup_.scan.wanted[position_of(lookup_.scan.columns, key.column.id)];
    return std::ranges::count(usable_, wanted.position) > 0;
  }

  Lookup& lookup_;
  ColumnSet own_;
  std::vector<size_t> usable_;
  /// The terms so far that are about the left side alone.
  Exprs guards_;
};

[[noreturn]] void refuse_without_key(const Table& table) {
  const LookupFacts facts = *table.lookups();
  std::string names;
  for (const size_t position : facts.keys) names += (names.empty() ? " (" : ", ") + table.columns()[position].name;
  throw GraphError("a lookup in " + table.description() + " needs a term in ON that equates one of its columns" +
                   (names.empty() ? "" : names + ')') +
                   " with a value of the left side and of a like type; without FOR SYSTEM_TIME AS OF it is read once");
}

}  // namespace

bool can_be_looked_up(const Rel& rel) {
  return any_operation(rel, [](const Rel& part) { return part.as<Scan>() && part.as<Scan>()->table->lookups(); });
}

bool is_processing_time(const Expr& time, const Rel& left) {
  if (!time.is_column()) return time.is_call("PROCTIME") || time.is_call("CURRENT_TIMESTAMP");
  return any_operation(left, [&](const Rel& rel) {
    if (rel.as<Project>() == nullptr) return false;
    const Replacements values = definitions(*rel.as<Project>());
    const auto found = values.find(time.column.id);
    return found != values.end() && is_processing_time(*found->second, *rel.inputs[0]);
  });
}

RelPtr look_up(const Join& join, const RelPtr& left, const RelPtr& right) {
  if (join.kind != JoinKind::inner && join.kind != JoinKind::left)
    throw GraphError("a lookup cannot give the rows that nothing asks for; use JOIN or LEFT JOIN");
  Asked asked(*right);
  asked.add_terms(join.condition);
  Lookup lookup{.scan = asked.scan, .is_outer = join.kind == JoinKind::left};
  KeyFinder finder(lookup);
  take_terms(asked.terms, [&](const ExprPtr& term) { return finder.take(term); });
  if (lookup.keys.empty()) refuse_without_key(*lookup.scan.table);
  lookup.condition = conjunction(asked.terms);

  const ExprPtr has_match = call("IS NOT NULL", {reference(lookup.keys[0])});
  for (auto& [id, value] : asked.values) {
    if (lookup.is_outer && !value->is_column()) value = call("CASE", {has_match, value, null_constant(value->type)});
  }
  Attributes columns = left->columns;
  columns.insert(columns.end(), right->columns.begin(), right->columns.end());
  return compute(make_rel(std::move(lookup), {left}), columns, asked.values);
}

}  // namespace millrace::sql::bind
