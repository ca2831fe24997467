#pragma once

#include <millrace/engine/base/function_ref.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

// TBLPROPERTIES, for any table type. Names match whatever their case, `_` and `-`. Mistakes throw GraphError.

namespace millrace::tables {

/// Gives `set` each member of a JSON object, or of nothing. It returns false for one that is not among `names`.
void read_properties(std::string_view json, std::string_view type, const std::vector<std::string>& names,
                     FunctionRef<bool(std::string_view name, const std::string& value)> set);

std::optional<size_t> find_name(const std::string& value, std::span<const std::string_view> names);
/// The same for a value that must be there.
size_t choose(const std::string& value, const std::vector<std::string_view>& names);
bool flag(const std::string& value);
/// For int32_t, int64_t and uint64_t.
template <class Integer>
Integer whole_number(const std::string& value);

[[noreturn]] void refuse_property(std::string_view type, std::string_view name, const std::vector<std::string>& names);

}  // namespace millrace::tables
