#include "arguments.hpp"

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/flags.hpp>
#include <millrace/engine/options/option_set.hpp>

#include <unistd.h>

#include <cstdio>

namespace millrace::cli {

BOOST_DESCRIBE_ENUM(Format, table, csv, jsonl)

namespace {

constexpr std::string_view kUnnamed = "sql-HASH";

struct Flags {
  std::optional<std::string> file;
  bool follow = false;
  std::optional<Format> format;
  std::optional<Duration> max_delay;
  std::optional<Duration> state_ttl;
  std::vector<std::string> param;

  void describe(Help& help) const {
    help.summary(
        "Runs SQL over files, logs, topics and databases. Without statements it reads them from standard input, with a "
        "prompt on "
        "a terminal.");
    help(file, "Reads the statements from this file. Also -f FILE.").placeholder("FILE");
    help(follow, "Files and topics are endless.");
    help(format, "By default a table on a terminal, and otherwise CSV.");
    help(max_delay,
         "How far out of order the time that a TUMBLE, HOP or SESSION goes by may be, if its table has no WATERMARK. "
         "Other uses of time need a WATERMARK.");
    help(state_ttl, "Forgets state that would grow without bound once its key has had no input for this long.");
    help(param, "The value of :NAME, as text. May be given several times.").placeholder("NAME=VALUE");
  }
};
BOOST_DESCRIBE_STRUCT(Flags, (), (file, follow, format, max_delay, state_ttl, param))

bool is_one_word(std::string_view text) { return text.find_first_of(" \t\r\n") == std::string_view::npos; }

/// SQL may start with a comment.
bool is_flag(std::string_view word) { return word.starts_with("--") && is_one_word(word.substr(0, word.find('='))); }

/// PORT or HOST:PORT, which no statement looks like.
bool is_address(std::string_view word) {
  const std::string_view port = word.substr(word.rfind(':') + 1);
  return is_one_word(word) && !port.empty() && port.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Takes the statements out, and gives each flag as --name=value.
std::vector<std::string> sort_words(std::span<const char* const> words, std::optional<std::string>& statements) {
  std::vector<std::string> flags;
  for (size_t next = 0; next < words.size();) {
    std::string word = words[next++];
    if (word == "-f") word = "--file";
    if (word == "-h") word = "--help";
    if (!is_flag(word)) {
      if (is_one_word(word) && word.ends_with(".sql"))
        throw OptionError("to run the statements in a file, give -f " + printable(word));
      if (statements) throw OptionError("there is more than one query; put quotes around all the statements together");
      statements = std::move(word);
      continue;
    }
    const size_t equals = std::min(word.find('='), word.size());
    const std::string name = fold_name(word.substr(0, equals));
    const bool is_toggle = name == "follow" || name == "reset" || name == "help";
    const auto takes = [&](std::string_view value) { return name == "ui" ? is_address(value) : !is_toggle; };
    if (equals == word.size() && next < words.size() && !is_flag(words[next]) && takes(words[next]))
      word.append("=").append(words[next++]);
    flags.push_back(name == "param" ? detail::escape_item(word) : word);
  }
  return flags;
}

}  // namespace

std::optional<Arguments> parse_arguments(std::span<const char* const> words) {
  Arguments arguments;
  const std::vector<std::string> sorted = sort_words(words, arguments.statements);
  std::vector<const char*> texts;
  texts.reserve(sorted.size());
  for (const std::string& flag : sorted) texts.push_back(flag.c_str());

  arguments.pipeline.job_name = kUnnamed;
  Flags flags;
  OptionSet options(arguments.pipeline);
  options.add(flags);
  if (options.parse(texts) == OptionSet::Request::help) {
    const std::string help = options.help();
    std::fputs("Usage: millrace sql [OPTION]... ['STATEMENTS' | -f FILE]", stdout);
    std::fputs(help.c_str() + help.find('\n'), stdout);
    return std::nullopt;
  }
  if (arguments.pipeline.job_name == kUnnamed) arguments.pipeline.job_name.clear();
  if (flags.file && arguments.statements) throw OptionError("give either statements or -f FILE, and not both");
  if (flags.max_delay && *flags.max_delay < Duration()) throw OptionError("--maxDelay cannot be negative");
  if (flags.state_ttl && *flags.state_ttl <= Duration()) throw OptionError("--stateTtl must be positive");
  arguments.file = flags.file;
  arguments.settings = {.follow = flags.follow, .max_delay = flags.max_delay, .state_ttl = flags.state_ttl};
  const std::string output =
      remember("standard output", [] { return std::string(isatty(STDOUT_FILENO) != 0 ? "terminal" : "file"); });
  arguments.format = flags.format.value_or(output == "terminal" ? Format::table : Format::csv);
  for (const std::string& parameter : flags.param) {
    const size_t equals = parameter.find('=');
    if (equals == 0 || equals == std::string::npos) throw OptionError("--param takes NAME=VALUE");
    const std::string name = parameter.substr(0, equals);
    if (!arguments.parameters.emplace(name, parameter.substr(equals + 1)).second)
      throw OptionError("--param " + name + " is given twice");
  }
  return arguments;
}

}  // namespace millrace::cli
