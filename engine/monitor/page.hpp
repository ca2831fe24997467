#pragma once

#include <optional>
#include <string_view>

namespace millrace::monitor {

/// A file of engine/monitor/page/, which cmake/Page.cmake puts into the library.
std::optional<std::string_view> page_file(std::string_view name);

}  // namespace millrace::monitor
