#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/experiments.hpp>

#include <charconv>
#include <string_view>

namespace millrace {

namespace {

size_t number_in(const std::string& name) {
  constexpr size_t kLargest = 65536;
  const char* end = name.data() + name.size();
  size_t number = 0;
  const auto [stop, error] = std::from_chars(name.data() + name.find('=') + 1, end, number);
  if (error != std::errc() || stop != end || number == 0 || number > kLargest) {
    throw OptionError("--experiments: " + name + " needs a number from 1 to " + std::to_string(kLargest));
  }
  return number;
}

}  // namespace

Experiments Experiments::parse(const std::vector<std::string>& names) {
  Experiments chosen;
  for (const std::string& name : names) {
    if (name == "force_coders") {
      chosen.force_coders = true;
    } else if (name == "restore_state") {
      chosen.restore_state = true;
    } else if (name == "no_fast_paths") {
      chosen.no_fast_paths = true;
    } else if (name.starts_with("batch_size=")) {
      chosen.batch_size = number_in(name);
    } else if (name.starts_with("stop_after_steps=")) {
      chosen.stop_after_steps = number_in(name);
    } else if (name != "scratch_directory") {
      throw OptionError(
          "--experiments: \"" + name +
          "\" is none of force_coders, restore_state, no_fast_paths, batch_size=N and stop_after_steps=N");
    }
  }
  return chosen;
}

}  // namespace millrace
