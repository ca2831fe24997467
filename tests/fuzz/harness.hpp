#pragma once

#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/coders/bytes.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace fuzz {

/// A copy of the input, after which exactly the bytes that parsers may look at are readable.
class Padded {
 public:
  Padded(const uint8_t* data, size_t size) : bytes_(size + millrace::kPadding, '"') {
    std::copy_n(data, size, bytes_.data());
  }

  std::string_view text() const { return {bytes_.data(), bytes_.size() - millrace::kPadding}; }

 private:
  std::vector<char> bytes_;
};

inline void for_each_record(const millrace::Framing& framing, std::string_view text,
                            millrace::FunctionRef<void(std::string_view)> visit) {
  std::array<std::string_view, 8> records;
  while (!text.empty()) {
    const size_t count = framing.split(text, records);
    for (size_t i = 0; i < count; ++i) visit(records[i]);
  }
}

/// Any other exception ends the run, as a crash does. Returns whether there was none.
template <class Refusal>
bool tolerating(millrace::FunctionRef<void()> step) {
  try {
    step();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

}  // namespace fuzz
