#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/experiments.hpp>

#include <charconv>
#include <string_view>

namespace millrace {

Experiments Experiments::parse(const std::vector<std::string>& names) {
  constexpr std::string_view kBatchSize = "batch_size=";
  constexpr size_t kLargestBatch = 65536;
  Experiments chosen;
  for (const std::string& name : names) {
    if (name == "force_coders") {
      chosen.force_coders = true;
    } else if (name == "restore_state") {
      chosen.restore_state = true;
    } else if (name == "no_fast_paths") {
      chosen.no_fast_paths = true;
    } else if (name.starts_with(kBatchSize)) {
      const char* end = name.data() + name.size();
      const auto [stop, error] = std::from_chars(name.data() + kBatchSize.size(), end, chosen.batch_size);
      if (error != std::errc() || stop != end || chosen.batch_size == 0 || chosen.batch_size > kLargestBatch) {
        throw OptionError("--experiments: " + name + " needs a number from 1 to " + std::to_string(kLargestBatch));
      }
    } else {
      throw OptionError("--experiments: \"" + name +
                        "\" is none of force_coders, restore_state, no_fast_paths and batch_size=N");
    }
  }
  return chosen;
}

}  // namespace millrace
