// The word count example with a user's own lambda in place of Regex::split.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <utf8proc.h>

#include <string>
#include <string_view>

namespace {

struct Options {
  std::string input_file;
  std::string output_file;
  bool byte_loop = false;
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, output_file, byte_loop))

/// Moves `at` past one character of valid UTF-8, and tells whether that is a letter.
bool take_letter(std::string_view text, size_t& at) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  if (bytes[at] < 0x80) return static_cast<uint8_t>((bytes[at++] | 0x20) - 'a') < 26;
  int32_t code = 0;
  at += utf8proc_iterate(bytes + at, static_cast<ssize_t>(text.size() - at), &code);
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

}  // namespace

int main(int argc, char** argv) {
  const auto with_tokenizer = [words = mr::Tokenizer(R"([^\p{L}]+)")](
                                  std::string_view text, mr::Output<std::string>& out) { words.split(text, out); };
  const auto with_byte_loop = [](std::string_view text, mr::Output<std::string>& out) {
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
      const size_t stop = at;
      if (take_letter(text, at)) continue;
      if (stop > start) out(text.substr(start, stop - start));
      start = at;
    }
    if (start < text.size()) out(text.substr(start));
  };

  return mr::main<Options>(argc, argv, [&](mr::Pipeline& p, const Options& options) {
    auto texts = p | mr::TextIO::read(options.input_file) | mr::Regex::split(":");
    auto words = options.byte_loop ? texts | mr::FlatMap(with_byte_loop) : texts | mr::FlatMap(with_tokenizer);
    words | mr::Count::per_element() |
        mr::Map([](const auto& count) { return fmt::format("{}: {}", count.key, count.value); }) |
        mr::TextIO::write(options.output_file);
  });
}
