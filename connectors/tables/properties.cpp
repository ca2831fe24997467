#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <fmt/format.h>

#include <charconv>

namespace millrace::tables {

std::optional<size_t> find_name(const std::string& value, std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (fold_name(names[i]) == fold_name(value)) return i;
  }
  return std::nullopt;
}

size_t choose(const std::string& value, const std::vector<std::string_view>& names) {
  if (const auto index = find_name(value, names)) return *index;
  throw GraphError(fmt::format(R"("{}" is none of {}{})", printable(value), fmt::join(names, ", "),
                               did_you_mean(value, std::vector<std::string>(names.begin(), names.end()))));
}

bool flag(const std::string& value) { return choose(value, {"false", "true"}) == 1; }

template <class Integer>
Integer whole_number(const std::string& value) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size()) {
    throw GraphError(fmt::format(R"("{}" is not a whole number in range)", printable(value)));
  }
  return number;
}
template int32_t whole_number(const std::string&);
template int64_t whole_number(const std::string&);
template uint64_t whole_number(const std::string&);

void refuse_property(std::string_view type, std::string_view name, const std::vector<std::string>& names) {
  const std::string near = did_you_mean(name, names);
  throw GraphError(
      fmt::format(R"(a {} table has no property "{}"{})", type, printable(name),
                  near.empty() && !names.empty() ? fmt::format("; it has {}", fmt::join(names, ", ")) : near));
}

void read_properties(std::string_view json, std::string_view type, const std::vector<std::string>& names,
                     FunctionRef<bool(std::string_view name, const std::string& value)> set) {
  if (json.empty()) return;
  StringArena arena;
  const CellStorage storage(arena);
  Cell object = Cell::null();
  try {
    JsonReader().read(json, sql::cell_layout(sql::Type::map(sql::TypeId::varchar, sql::TypeId::varchar)), &object);
  } catch (const BadRecord& error) {
    throw GraphError(std::string("TBLPROPERTIES is a JSON object: ") + error.what());
  }
  for (size_t i = 0; !object.is_null() && i < object.items().size(); i += 2) {
    const std::string_view name = object.items()[i].text();
    const Cell& value = object.items()[i + 1];
    if (!set(name, value.is_null() ? "null" : std::string(value.text()))) refuse_property(type, name, names);
  }
}

}  // namespace millrace::tables
