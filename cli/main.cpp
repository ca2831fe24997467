#include <millrace/engine/files/local.hpp>
#include <millrace/engine/model/runner.hpp>

#include "inspect/inspect.hpp"
#include "prompt.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace millrace::cli {
namespace {

constexpr size_t kLongestScript = size_t{64} << 20;

std::string read_script(InputFile& file, const std::string& name) {
  std::string text;
  std::array<char, size_t{1} << 16> block{};
  for (std::optional<size_t> count; (count = file.read(block)) != 0;) {
    pollfd input{.fd = file.descriptor(), .events = POLLIN};
    if (!count) poll(&input, 1, -1);
    text.append(block.data(), count.value_or(0));
    if (text.size() > kLongestScript) throw Error(name + " has more than 64 MiB of SQL");
  }
  return text;
}

int run_sql(std::span<const char* const> words) {
  const std::optional<Arguments> arguments = parse_arguments(words);
  if (!arguments) return EXIT_SUCCESS;
  Runner runner(*arguments);
  if (arguments->statements) return runner.run(*arguments->statements, "query");
  if (!arguments->file && isatty(STDIN_FILENO) != 0) {
    if (is_distributed(arguments->pipeline)) throw OptionError("the prompt is for DirectRunner; give the statements");
    run_prompt(runner);
    return EXIT_SUCCESS;
  }
  const bool is_piped = arguments->file.value_or("-") == "-";
  const std::string name = is_piped ? "standard input" : *arguments->file;
  const auto read = [&] { return read_script(*(is_piped ? standard_input() : local_file_system()->open(name)), name); };
  return runner.run(remember("statements", read), name);
}

int run_command(std::span<const char* const> words) {
  if (const std::optional<int> code = boot_worker(words)) return *code;
  const std::string_view command = words.empty() ? "" : words[0];
  if (command == "sql") return run_sql(words.subspan(1));
  if (command == "inspect") return run_inspect(words.subspan(1));
  if (command == "--version") {
    std::puts("millrace " MILLRACE_VERSION);
    return EXIT_SUCCESS;
  }
  if (command != "--help" && command != "-h" && command != "help")
    throw OptionError("the first argument must be a command, as in: millrace sql 'SELECT 1'");
  std::fputs(
      "Usage: millrace COMMAND [OPTION]...\n\nCommands:\n"
      "  sql      Runs SQL over files, logs, topics and databases.\n"
      "  inspect  Shows what a job directory holds.\n\nOptions:\n"
      "  --help     Prints this, or after a command its options.\n"
      "  --version  Prints the version.\n",
      stdout);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace millrace::cli

int main(int argc, char** argv) {
  const std::span<const char* const> words(argv, argc);
  return mr::detail::report_errors([&] { return mr::cli::run_command(words.subspan(argc > 0 ? 1 : 0)); });
}
