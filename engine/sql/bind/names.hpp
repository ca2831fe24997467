#pragma once

#include <millrace/engine/sql/expr/expr.hpp>

// A name matches what is spelt exactly as it is or, if nothing is, what differs only in the case of ASCII letters.
// These functions throw GraphError, without a position.

namespace millrace::sql::bind {

bool same_but_for_case(std::string_view a, std::string_view b);

/// The positions, below `count`, of the candidates that `name` matches. A null candidate matches nothing.
std::vector<size_t> matches(std::string_view name, size_t count, FunctionRef<const std::string*(size_t)> candidate);
/// Throws if several match. `noun` says what they are.
std::optional<size_t> find_name(std::string_view name, std::span<const std::string> candidates, std::string_view noun);
/// Also throws if none does.
size_t require_name(std::string_view name, std::span<const std::string> candidates, std::string_view noun);

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

/// In double quotes, and cut if it is long.
std::string in_quotes(std::string_view name);
/// Says that there is no such `noun`, and names a near match or else the first few that there are.
std::string unknown(std::string_view name, std::span<const std::string> candidates, std::string_view noun);

/// A column as a query sees it.
struct Visible {
  enum class Reach : uint8_t {
    all,
    /// A star leaves it out.
    by_name,
    /// One side's column of a USING, which only its table's name reaches.
    by_table,
  };

  /// May be empty.
  std::string table;
  std::string name;
  ExprPtr value;
  Reach reach = Reach::all;
};
using Visibles = std::vector<Visible>;

Visibles visible(const Attributes& columns);
Visible field_at(const ExprPtr& row, size_t position);
/// Null if there is none, and throws if there are several.
const Visible* find_column(std::span<const Visible> columns, std::string_view name);
/// None if no table has that name.
std::vector<const Visible*> columns_of_table(std::span<const Visible> columns, std::string_view table);

}  // namespace millrace::sql::bind
