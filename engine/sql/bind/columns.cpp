#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/syntax/lexer.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

bool needs_no_parentheses(const std::string& function) {
  constexpr std::string_view kNames[] = {"CURRENT_DATE", "CURRENT_TIME",   "CURRENT_TIMESTAMP",
                                         "LOCALTIME",    "LOCALTIMESTAMP", "PI"};
  return std::find(std::begin(kNames), std::end(kNames), function) != std::end(kNames);
}

const Item* find_alias(const Scope& scope, std::string_view name) {
  if (scope.aliases == nullptr) return nullptr;
  const Items& items = *scope.aliases;
  const auto found =
      matches(name, items.size(), [&](size_t i) { return items[i].has_alias ? &items[i].name : nullptr; });
  if (found.size() > 1) throw GraphError(in_quotes(name) + " is ambiguous: the SELECT gives two columns that name");
  return found.empty() ? nullptr : &items[found[0]];
}

}  // namespace

Visible Binder::column(const syntax::Term& term, Scope& scope) {
  const syntax::Names& path = term.path;
  size_t names_used = 1;
  std::optional<Visible> found = column_in(path, scope, names_used);
  const bool is_usable =
      found && (scope.groups == nullptr || names_used > 1 || scope.groups->grouping.keys_mention(*found->value));
  const Item* const alias = is_usable ? nullptr : find_alias(scope, path[0].text);
  if (alias != nullptr && alias->value) {
    scope.used_alias = true;
    found = Visible{{}, alias->name, alias->value};
  } else {
    Scope* owner = &scope;
    while (!found && (owner = owner->outer) != nullptr) found = column_in(path, *owner, names_used);
    if (found) found->value = use(found->value, term.at, *owner, scope);
  }
  if (!found) {
    const std::string function = syntax::upper_case(path[0].text);
    if (path.size() > 1 || !needs_no_parentheses(function)) refuse_column(path, scope);
    return {{}, path[0].text, call(function, {})};
  }
  for (size_t i = names_used; i < path.size(); ++i) found = field(found->value, path[i]);
  return *found;
}

std::optional<Visible> Binder::column_in(const syntax::Names& path, Scope& scope, size_t& names_used) const {
  if (path.size() > 1) {
    const std::vector<const Visible*> own = columns_of_table(scope.names, path[0].text);
    const auto found = matches(path[1].text, own.size(), [&](size_t i) { return &own[i]->name; });
    if (found.size() > 1)
      fail(path[1].at, in_quotes(path[1].text) + " is ambiguous: the table has several such columns");
    if (!found.empty()) {
      names_used = 2;
      return *own[found[0]];
    }
    const Visible* const row = find_column(scope.names, path[0].text);
    if (row != nullptr && row->value->type.storage() == Storage::items) return *row;
    if (own.empty()) return std::nullopt;
    std::vector<std::string> names;
    names.reserve(own.size());
    for (const Visible* each : own) names.push_back(each->name);
    fail(path[1].at, unknown(path[1].text, names, "column"));
  }
  const Visible* const found = find_column(scope.names, path[0].text);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

ExprPtr Binder::use(ExprPtr value, size_t position, Scope& owner, const Scope& scope) {
  if (owner.groups != nullptr)
    for_each_column(*value, [&](const Attribute& used) { owner.groups->mentions[used.id] = position; });
  if (&owner == &scope) return value;
  value = settle(value, owner);
  for_each_column(*value, [&](const Attribute& used) { owner.captured.push_back(used); });
  return value;
}

void Binder::refuse_column(const syntax::Names& path, const Scope& scope) const {
  const std::string& name = path[0].text;
  if (const Visible* const flat = find_column(scope.names, name)) field(flat->value, path[1]);
  if (find_alias(scope, name) != nullptr) {
    throw GraphError(
        fmt::format("{} is a name that the SELECT gives, which {} cannot see; repeat its expression, or use a subquery",
                    in_quotes(name), scope.clause));
  }
  std::vector<std::string> candidates;
  for (const Scope* each = &scope; each != nullptr; each = each->outer) {
    for (const Visible& known : each->names) {
      const std::string& candidate =
          path.size() > 1 && known.value->type.id() != TypeId::row ? known.table : known.name;
      if (!candidate.empty() && std::find(candidates.begin(), candidates.end(), candidate) == candidates.end()) {
        candidates.push_back(candidate);
      }
    }
  }
  const bool may_be_text = path.size() == 1 && source_->text()[path[0].at] == '"';
  throw GraphError(unknown(name, candidates, path.size() > 1 ? "table" : "column") +
                   (may_be_text ? " (text goes in single quotes)" : ""));
}

/// A map with text keys has fields too.
Visible Binder::field(const ExprPtr& row, const syntax::Name& name) const {
  return at(name.at, [&]() -> Visible {
    const Type& type = row->type;
    if (type.id() == TypeId::map) return {{}, name.text, call("ITEM", {row, text_constant(name.text)})};
    if (type.id() != TypeId::row) throw GraphError(fmt::format("{} has no fields", to_string(type)));
    return field_at(row, require_name(name.text, names_of(type.parts()), "field"));
  });
}

}  // namespace millrace::sql::bind
