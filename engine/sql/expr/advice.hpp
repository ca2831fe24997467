#pragma once

#include <string_view>

namespace millrace::sql {

/// Ends an error about text where another type is needed.
inline constexpr std::string_view kAdviceOnText =
    ". One odd value can make an inferred column VARCHAR: DESCRIBE shows the types, and TRY_CAST makes such values "
    "NULL";

}  // namespace millrace::sql
