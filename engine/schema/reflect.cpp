#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/reflect.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <algorithm>
#include <charconv>

namespace millrace::detail {

void write_enumerator(std::initializer_list<Enumerator> all, int64_t value, Encoder& out) {
  for (const Enumerator& one : all) {
    if (one.value == value) return out.raw(one.name);
  }
  out.raw(std::to_string(value));
}

int64_t read_enumerator(std::initializer_list<Enumerator> all, std::string_view text) {
  for (const Enumerator& one : all) {
    if (one.name == text) return one.value;
  }
  const Enumerator* alike = nullptr;
  const std::string folded = fold_name(text);
  const auto is_alike = [&](const Enumerator& one) {
    return fold_name(one.name) == folded && (alike = &one) != nullptr;
  };
  if (std::count_if(all.begin(), all.end(), is_alike) == 1) return alike->value;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  std::string names;
  for (const Enumerator& one : all) names.append(names.empty() ? "" : ", ").append(one.name);
  refuse_text(text, "is not one of " + names);
}

}  // namespace millrace::detail
