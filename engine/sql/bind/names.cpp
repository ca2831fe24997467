#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/bind/names.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) {
    return x == y || ((x ^ y) == ('a' ^ 'A') && (x | y) >= 'a' && (x | y) <= 'z');
  });
}

std::vector<size_t> matches(std::string_view name, size_t count, FunctionRef<const std::string*(size_t)> candidate) {
  std::vector<size_t> exact;
  std::vector<size_t> loose;
  for (size_t i = 0; i < count; ++i) {
    const std::string* const text = candidate(i);
    if (text != nullptr && same_but_for_case(*text, name)) (*text == name ? exact : loose).push_back(i);
  }
  return exact.empty() ? loose : exact;
}

std::optional<size_t> find_name(std::string_view name, std::span<const std::string> candidates, std::string_view noun) {
  const auto found = matches(name, candidates.size(), [&](size_t i) { return &candidates[i]; });
  if (found.size() > 1) {
    throw GraphError(fmt::format("{} is ambiguous: it could be the {} {} or {}", in_quotes(name), noun,
                                 in_quotes(candidates[found[0]]), in_quotes(candidates[found[1]])));
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

size_t require_name(std::string_view name, std::span<const std::string> candidates, std::string_view noun) {
  if (const auto position = find_name(name, candidates, noun)) return *position;
  throw GraphError(unknown(name, candidates, noun));
}

std::string in_quotes(std::string_view name) {
  constexpr size_t kLongest = 80;
  size_t size = std::min(name.size(), kLongest);
  while (size > 0 && size < name.size() && (static_cast<unsigned char>(name[size]) & 0xC0U) == 0x80) --size;
  return fmt::format("\"{}{}\"", name.substr(0, size), size < name.size() ? "..." : "");
}

std::string unknown(std::string_view name, std::span<const std::string> candidates, std::string_view noun) {
  constexpr size_t kMostListed = 16;
  std::string advice = did_you_mean(name, candidates);
  if (advice.empty() && !candidates.empty() && candidates.size() <= kMostListed) {
    for (const std::string& candidate : candidates)
      advice += (advice.empty() ? "; choose from " : ", ") + in_quotes(candidate);
  }
  return fmt::format("there is no {} {}{}", noun, in_quotes(name), advice);
}

Visibles visible(const Attributes& columns) {
  Visibles all;
  all.reserve(columns.size());
  for (const Attribute& column : columns) all.push_back({{}, column.name, reference(column)});
  return all;
}

Visible field_at(const ExprPtr& row, size_t position) {
  return {{}, row->type.parts()[position].name, call("FIELD", {row, bigint_constant(static_cast<int64_t>(position))})};
}

const Visible* find_column(std::span<const Visible> columns, std::string_view name) {
  const auto found = matches(name, columns.size(), [&](size_t i) {
    return columns[i].reach == Visible::Reach::by_table ? nullptr : &columns[i].name;
  });
  if (found.size() > 1) {
    const auto full_name = [&](size_t i) {
      return in_quotes(columns[i].table.empty() ? columns[i].name : columns[i].table + '.' + columns[i].name);
    };
    throw GraphError(fmt::format("{} is ambiguous: it could be {} or {}", in_quotes(name), full_name(found[0]),
                                 full_name(found[1])));
  }
  return found.empty() ? nullptr : &columns[found[0]];
}

std::vector<const Visible*> columns_of_table(std::span<const Visible> columns, std::string_view table) {
  std::vector<const Visible*> own;
  const auto table_of = [&](size_t i) { return columns[i].table.empty() ? nullptr : &columns[i].table; };
  for (const size_t i : matches(table, columns.size(), table_of)) {
    if (!own.empty() && own[0]->table != columns[i].table) {
      throw GraphError(fmt::format("{} is ambiguous: it could be the table {} or {}", in_quotes(table),
                                   in_quotes(own[0]->table), in_quotes(columns[i].table)));
    }
    own.push_back(&columns[i]);
  }
  return own;
}

}  // namespace millrace::sql::bind
