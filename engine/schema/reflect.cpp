#include <millrace/engine/schema/reflect.hpp>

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
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  throw BadRecord("no such name");
}

}  // namespace millrace::detail
