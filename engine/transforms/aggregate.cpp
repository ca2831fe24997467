#include <millrace/engine/transforms/aggregate.hpp>

#include <fmt/core.h>

namespace millrace::detail {

void check_argument(std::string_view what, int64_t value, int64_t least, int64_t most) {
  if (value < least) throw GraphError(fmt::format("{} must be at least {}, not {}", what, least, value));
  if (value > most) throw GraphError(fmt::format("{} must be at most {}, not {}", what, most, value));
}

}  // namespace millrace::detail
