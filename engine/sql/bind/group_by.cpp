#include <millrace/engine/sql/bind/binder.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

using syntax::Term;

constexpr size_t kMaxCubeKeys = 12;
constexpr size_t kMaxSets = size_t{1} << kMaxCubeKeys;

bool is_window_name(std::string_view name) { return name == "TUMBLE" || name == "HOP" || name == "SESSION"; }
bool is_window(const Term& term) { return term.kind == Term::Kind::function && is_window_name(term.text); }
bool makes_sets(const Term& term) {
  return term.is_function("ROLLUP") || term.is_function("CUBE") || term.is_function("GROUPING SETS");
}

KeySet united(KeySet a, const KeySet& b) {
  for (const size_t key : b) {
    if (std::find(a.begin(), a.end(), key) == a.end()) a.push_back(key);
  }
  return a;
}

void require_few_sets(size_t count) {
  if (count > kMaxSets) throw GraphError(fmt::format("GROUP BY makes at most {} grouping sets", kMaxSets));
}

std::vector<KeySet> product(const std::vector<KeySet>& a, const std::vector<KeySet>& b) {
  require_few_sets(a.size() * b.size());
  std::vector<KeySet> sets;
  for (const KeySet& first : a) {
    for (const KeySet& second : b) sets.push_back(united(first, second));
  }
  return sets;
}

void add_terms(const syntax::OverClause& over, syntax::Terms& terms) {
  terms.insert(terms.end(), over.partition.begin(), over.partition.end());
  for (const syntax::OrderItem& item : over.order) terms.push_back(item.value);
}

}  // namespace

/// The depth of the terms has not been checked yet, so this does not recurse.
bool Binder::has_aggregate(syntax::Terms terms) const {
  while (!terms.empty()) {
    const Term* const term = terms.back();
    terms.pop_back();
    if (term == nullptr) continue;
    if (is_aggregate(*term)) return true;
    terms.insert(terms.end(), term->args.begin(), term->args.end());
    if (term->modifiers == nullptr) continue;
    terms.push_back(term->modifiers->filter);
    if (term->modifiers->over) add_terms(*term->modifiers->over, terms);
  }
  return false;
}

bool Binder::is_grouped(const syntax::Query& query) const {
  const syntax::Select& select = query.select;
  if (!select.group.empty() || select.groups_by_all || select.having != nullptr) return true;
  syntax::Terms terms{select.qualify};
  for (const syntax::SelectItem& item : select.items) terms.push_back(item.value);
  for (const syntax::OrderItem& item : query.order) terms.push_back(item.value);
  for (const syntax::NamedWindow& window : select.windows) add_terms(window.clause, terms);
  return has_aggregate(std::move(terms));
}

void Binder::group_by(const syntax::Select& select, Items& items, const Scope& scope) {
  Grouping& grouping = scope.groups->grouping;
  Scope inside{"GROUP BY", scope.names, scope.outer, &scope.groups->before};
  std::vector<KeySet> sets{{}};
  for (const Term* term : select.group) {
    sets = at(term->at, [&] { return product(sets, key_sets(*term, items, inside, grouping)); });
  }
  for (Item& item : items) {
    const bool is_key = select.groups_by_all && !has_aggregate({item.term}) &&
                        (item.term == nullptr || item.term->kind > Term::Kind::parameter);
    if (is_key) sets[0] = united(sets[0], item_key(item, inside, grouping));
  }
  grouping.set_sets(std::move(sets));
}

std::vector<KeySet> Binder::key_sets(const Term& term, Items& items, Scope& scope, Grouping& grouping) {
  if (!makes_sets(term)) return {keys(term, items, scope, grouping)};
  std::vector<KeySet> sets;
  if (term.text != "GROUPING SETS") sets.emplace_back();
  for (const Term* part : term.args) {
    if (is_window(*part)) fail(part->at, fmt::format("a window goes beside {}, not inside it", term.text));
    if (term.text == "CUBE") {
      sets = product(sets, {keys(*part, items, scope, grouping), {}});
    } else if (term.text == "ROLLUP") {
      sets.push_back(united(sets.back(), keys(*part, items, scope, grouping)));
    } else {
      const std::vector<KeySet> more = key_sets(*part, items, scope, grouping);
      sets.insert(sets.end(), more.begin(), more.end());
    }
    require_few_sets(sets.size());
  }
  return sets;
}

KeySet Binder::keys(const Term& term, Items& items, Scope& scope, Grouping& grouping) {
  return at(term.at, [&] {
    if (term.is_operation("ROW")) {
      KeySet set;
      for (const Term* part : term.args) set = united(std::move(set), keys(*part, items, scope, grouping));
      return set;
    }
    const bool is_column = term.kind == Term::Kind::column && find_column(scope.names, term.path[0].text) != nullptr;
    const auto item = is_column ? std::nullopt : find_item(term, items);
    return item ? item_key(items[*item], scope, grouping) : term_key(term, scope, grouping);
  });
}

KeySet Binder::item_key(Item& item, Scope& scope, Grouping& grouping) {
  if (item.key) return {*item.key};
  KeySet set = item.term == nullptr ? KeySet{grouping.add_key(item.value)} : term_key(*item.term, scope, grouping);
  if (!set.empty()) item.key = set[0];
  return set;
}

KeySet Binder::term_key(const Term& term, Scope& scope, Grouping& grouping) {
  if (!is_window(term)) return {grouping.add_key(expression(term, scope))};
  at(term.at, [&] { grouping.set_window(window_call(term.text, term.args, scope)); });
  return {};
}

WindowCall Binder::window_call(std::string name, const syntax::Terms& args, Scope& scope) {
  WindowCall window{std::move(name)};
  for (const Term* arg : args) {
    window.args.push_back(window.args.empty() ? expression(*arg, scope)
                                              : constant_expression(*arg, "a window's interval"));
  }
  return window;
}

ExprPtr Binder::group_function(const Term& term, Scope& scope) {
  if (makes_sets(term)) throw GraphError(term.text + " can only be a part of GROUP BY");
  const std::string_view name = term.text;
  const std::string_view kind = name.substr(0, name.find('_'));
  const std::string_view part = name.substr(kind.size());
  const bool is_grouping = name == "GROUPING" || name == "GROUPING_ID";
  if (!is_grouping &&
      !(is_window_name(kind) && (part.empty() || part == "_START" || part == "_END" || part == "_ROWTIME"))) {
    return nullptr;
  }
  if (scope.groups == nullptr) {
    throw GraphError(is_grouping ? term.text + " can only be used on the groups of a GROUP BY"
                                 : fmt::format("{} can only be used on the groups of a GROUP BY {}(...)", name, kind));
  }
  Attachments unused;
  Scope inside{name, scope.names, scope.outer, &unused};
  const Grouping& grouping = scope.groups->grouping;
  if (is_grouping) return grouping.absent_keys(expressions(term.args, inside));
  const WindowSpec& window = grouping.window(window_call(std::string(kind), term.args, inside));
  if (part == "_ROWTIME") return last_instant(window.end);
  return reference(part == "_END" ? window.end : window.start);
}

ExprPtr Binder::settle(const ExprPtr& expr, const Scope& scope) {
  if (scope.groups == nullptr) return expr;
  return scope.groups->grouping.over_results(expr, [&](const Attribute& stray) {
    const auto named = std::find_if(scope.names.begin(), scope.names.end(),
                                    [&](const Visible& each) { return mentions_any(*each.value, {stray}); });
    fail(scope.groups->mentions[stray.id], in_quotes(named == scope.names.end() ? stray.name : named->name) +
                                               " must be in GROUP BY, or inside an aggregate such as MIN or ANY_VALUE");
  });
}

}  // namespace millrace::sql::bind
