#include <millrace/engine/base/error.hpp>
#include <millrace/engine/options/option_set.hpp>
#include <millrace/windowing/time.hpp>

#include "support/files.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

using namespace std::chrono_literals;

namespace {

enum class Order { by_count, by_word };
BOOST_DESCRIBE_ENUM(Order, by_count, by_word)

struct Options {
  std::string input_file;
  int top = 10;
  mr::Duration window = 1min;
  mr::Secret token;

  void describe(mr::Help& help) const {
    help.summary("Prints the busiest pages of each window.");
    help(input_file, "The logs to read").placeholder("GLOB").required();
    help(top, "How many pages");
    help(token, "The key to the alert service").env("ALERT_TOKEN");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, top, window, token))

struct Kinds {
  bool follow = false;
  bool header = true;
  uint8_t small = 0;
  int64_t offset = 0;
  double ratio = 0.5;
  char separator = ',';
  Order order = Order::by_count;
  std::vector<std::string> topics{"orders"};
  std::vector<int> ports;
  std::optional<int> limit;
  mr::Duration wait = 0s;
  mr::ByteSize buffer{1 << 20};

  bool operator==(const Kinds&) const = default;
};
BOOST_DESCRIBE_STRUCT(Kinds, (),
                      (follow, header, small, offset, ratio, separator, order, topics, ports, limit, wait, buffer))

struct Extended : Options {
  int retries = 0;
};
BOOST_DESCRIBE_STRUCT(Extended, (Options), (retries))

struct Clashing {
  int threads = 0;
};
BOOST_DESCRIBE_STRUCT(Clashing, (), (threads))

struct Forgetful {
  int listed = 0;
  int forgotten = 0;
  void describe(mr::Help& help) const { help(forgotten, "Left out"); }
};
BOOST_DESCRIBE_STRUCT(Forgetful, (), (listed))

using Arguments = std::vector<std::string>;

template <class T>
struct Parsed : T {
  explicit Parsed(const Arguments& arguments) {
    std::vector<const char*> argv;
    for (const std::string& argument : arguments) argv.push_back(argument.c_str());
    flags.add(static_cast<T&>(*this));
    request = flags.parse(argv);
  }

  mr::PipelineOptions pipeline;
  mr::OptionSet flags{pipeline};
  mr::OptionSet::Request request;
};

template <class T>
std::string error_of(const Arguments& arguments) {
  try {
    const Parsed<T> parsed(arguments);
  } catch (const mr::OptionError& error) {
    return error.what();
  }
  return "no error";
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("flags take Java's and Python's spellings") {
  for (const Arguments& arguments : {Arguments{"--inputFile=a=b"}, Arguments{"--input_file", "a=b"},
                                     Arguments{"--input-file=a=b"}, Arguments{"--inputFile", "a=b"}}) {
    const Parsed<Options> parsed(arguments);
    CHECK(parsed.input_file == "a=b");
    CHECK(parsed.top == 10);
    CHECK(parsed.request == mr::OptionSet::Request::run);
  }
  CHECK(Parsed<Options>({"--inputFile", "-"}).input_file == "-");
  const Parsed<Extended> extended({"--inputFile=a", "--retries=3"});
  CHECK(extended.input_file == "a");
  CHECK(extended.retries == 3);
}

TEST_CASE("the options of every pipeline come from flags") {
  const Parsed<Kinds> parsed({"--threads=3", "--job_name", "nightly", "--onBadRecord=reject", "--logLevel=WARN",
                              "--experiment=force_coders", "--experiments=restore_state"});
  CHECK(parsed.pipeline.threads == 3);
  CHECK(parsed.pipeline.on_bad_record == mr::OnBadRecord::reject);
  CHECK(parsed.pipeline.log_level == mr::LogLevel::warn);
  CHECK(parsed.pipeline.experiments == Arguments{"force_coders", "restore_state"});
  CHECK(mr::job_directory(parsed.pipeline) == ".millrace/nightly");
  CHECK(mr::PipelineOptions().job_name == "test_options");
}

TEST_CASE("each kind of value is read, and survives being stored") {
  const Parsed<Kinds> parsed({"--follow", "--header", "False", "--small=255", "--offset", "-9223372036854775808",
                              "--ratio=1e-3", "--separator=\\t", "--order=byWord", "--topics=a,b\\,c", "--topics=d\\",
                              "--limit=+7", "--wait=1h30m", "--buffer=1.5gib"});
  const Kinds expected{true, false, 255,   INT64_MIN,          0.001, '\t', Order::by_word, {"a", "b,c", "d\\"},
                       {},   7,     90min, {uint64_t{3} << 29}};
  CHECK((expected == parsed));

  Arguments stored;
  for (const auto& [name, value] : parsed.flags.to_pairs()) stored.push_back(fmt::format("--{}={}", name, value));
  CHECK(stored[2] == "--job_name=test_options");
  CHECK(stored.back() == "--buffer=1536MiB");
  CHECK((expected == Parsed<Kinds>(stored)));
  CHECK(Parsed<Kinds>({"--topics="}).topics.empty());
  CHECK((Kinds() == Parsed<Kinds>({})));
}

TEST_CASE("durations and sizes are exact") {
  CHECK(mr::parse_duration("100ms", 1ms) == 100);
  CHECK(mr::parse_duration("0.25 s", 1ms) == 250);
  CHECK(mr::parse_duration("2d 5min", 1s) == 2 * 86'400 + 300);
  CHECK(mr::parse_duration("9223372036854775807ms", 1ms) == INT64_MAX);
  CHECK(mr::format_duration(90'000, 1ms) == "90s");
  CHECK(mr::parse_size("128MiB").bytes == 134'217'728);
  CHECK(mr::parse_size("2GB").bytes == 2'000'000'000);
  CHECK(mr::parse_size("4096").bytes == 4096);
  for (const char* text : {"", "5", "s", "-1s", "1s-", "1..5s", "1h5", "0.1ns", "9223372036854775808ms",
                           "99999999999999999999999999999999999999999d"}) {
    CHECK_THROWS_AS(mr::parse_duration(text, 1ms), mr::OptionError);
  }
  for (const char* text : {"", "128M", "1.5", "1_000", "1,5GB", "1GB1MB", "-1", "99999999TiB"}) {
    CHECK_THROWS_AS(mr::parse_size(text), mr::OptionError);
  }
}

TEST_CASE("a wrong flag is named, with the cause") {
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{"--folow"}, R"(unknown option --folow; did you mean "--follow"?)"},
      {{"--thread=2"}, R"(unknown option --thread; did you mean "--threads"?)"},
      {{"--job=x"}, R"(unknown option --job; did you mean "--jobName"?)"},
      {{"--cluster=host:1"}, "unknown option --cluster"},
      {{"--x\ny"}, "unknown option --x\\ny"},
      {{"-limit=2"}, R"(argument 1, "-limit=2", is not an option; did you mean "--limit"?)"},
      {{"--topics", "a.txt", "b.txt"},
       R"(argument 3, "b.txt", is not an option; write --name=value, and put quotes around a value that holds a space or a *)"},
      {{"--limit"}, "--limit needs a value: --limit=N"},
      {{"--limit", "--follow"}, "--limit needs a value: --limit=N"},
      {{"--limit=1", "--limit=2"}, "--limit is given twice, but takes one value"},
      {{"--limit=1x"}, R"(--limit: "1x" is not a whole number)"},
      {{"--ports=80,,443"}, R"(--ports: "" is not a whole number)"},
      {{"--small=256"}, "--small: 256 is not from 0 to 255"},
      {{"--small=-1"}, "--small: -1 is not from 0 to 255"},
      {{"--small=18446744073709551616"}, "--small: 18446744073709551616 is not from 0 to 255"},
      {{"--ratio=0,5"}, R"(--ratio: "0,5" is not a number, such as 0.25 or 1e6)"},
      {{"--order=by_wrod"}, R"(--order: "by_wrod" is not one of by_count, by_word; did you mean "by_word"?)"},
      {{"--wait=5"}, R"(--wait: "5" is not a duration, such as 100ms, 5s, 1h30m or 2d)"},
      {{"--wait=5us"}, R"(--wait: "5us" is not a multiple of 1ms)"},
      {{"--threads=-1"}, "--threads: -1 is not from 1 to 1024, or 0 for every core"},
      {{"--runner=FlinkRunner"},
       "--runner: this program was built without FlinkRunner; link it with millrace::portable"},
      {{"--runner=Storm"}, R"(--runner: there is no runner "Storm"; this program has DirectRunner)"},
  };
  for (const auto& [arguments, message] : cases) CHECK(error_of<Kinds>(arguments) == message);
  CHECK(error_of<Options>({}) == "--inputFile is required");
  CHECK(error_of<Options>({"--inputFile="}) == "--inputFile cannot be empty");
  CHECK(error_of<Clashing>({}) == "the member threads needs a flag that another option has; rename it");
  CHECK(contains(error_of<Forgetful>({}), "\"Left out\" is not in its BOOST_DESCRIBE_STRUCT line"));
}

TEST_CASE("--help wins over mistakes, and shows defaults") {
  const Parsed<Options> parsed({"--top=many", "--help"});
  CHECK(parsed.request == mr::OptionSet::Request::help);
  const std::string own = R"(Usage: test_options --inputFile=GLOB [OPTION]...
Prints the busiest pages of each window.

Options:
  --inputFile=GLOB              The logs to read (required)
  --top=N                       How many pages (default: 10)
  --window=DURATION             (default: 1m)
  --token=SECRET                The key to the alert service (or --tokenFile=PATH; or $ALERT_TOKEN)

Options of every pipeline:
)";
  CHECK(parsed.flags.help().substr(0, own.size()) == own);
  CHECK(contains(parsed.flags.help(), "--onBadRecord=fail|reject"));
}

TEST_CASE("a secret comes from a flag, a file or the environment") {
  const support::TempDir dir;
  support::write_file(dir / "token", "\xEF\xBB\xBF from file\r\n");
  setenv("ALERT_TOKEN", "from variable", 1);
  CHECK(Parsed<Options>({"--inputFile=a"}).token.reveal() == "from variable");
  CHECK(Parsed<Options>({"--inputFile=a", "--token=from flag"}).token.reveal() == "from flag");
  CHECK(Parsed<Options>({"--inputFile=a", "--token_file", dir / "token"}).token.reveal() == " from file");
  unsetenv("ALERT_TOKEN");
  CHECK(Parsed<Options>({"--inputFile=a"}).token.empty());
  CHECK(error_of<Options>({"--tokenFile", dir.path()}) == "--tokenFile: cannot read the file: Is a directory");
  support::write_file(dir / "large", std::string(2 << 20, 'x'));
  CHECK(error_of<Options>({"--tokenFile", dir / "large"}) == "--tokenFile: the file is larger than 1 MiB");
}

TEST_CASE("a secret is never printed or stored") {
  Parsed<Options> parsed({"--inputFile=a", "--token=hunter2"});
  CHECK(fmt::format("{}", parsed.token) == "<secret>");
  for (const auto& [name, value] : parsed.flags.to_pairs()) CHECK_FALSE(contains(name + value, "hunter2"));

  mr::OptionSet with_default(parsed.pipeline);
  with_default.add(static_cast<Options&>(parsed));
  CHECK_FALSE(contains(with_default.help(), "hunter2"));

  const std::vector<Arguments> slips{{"--tokn=hunter2"},           {"--tokn", "hunter2"},
                                     {"-token=hunter2"},           {"--tokenhunter2"},
                                     {"--tokn hunter2"},           {"--token=a", "hunter2"},
                                     {"--tokenFile=hunter2"},      {"--top", "--token=hunter2"},
                                     {"--token", "--", "hunter2"}, {"--token=hunter2", "--token=hunter2"}};
  for (Arguments slip : slips) {
    slip.emplace_back("--inputFile=a");
    const std::string error = error_of<Options>(slip);
    CHECK(error != "no error");
    CHECK_MESSAGE(!contains(error, "hunter2"), error);
  }
}

TEST_CASE("every job name has its own folder inside .millrace") {
  const auto directory = [](std::string name) { return mr::job_directory({.job_name = std::move(name)}); };
  CHECK(directory("log_stats-1.2") == ".millrace/log_stats-1.2");
  CHECK(directory("..") == ".millrace/%2E.");
  CHECK(directory("a/b") == ".millrace/a%2Fb");
  CHECK(directory("a%2Fb") != directory("a/b"));
  const std::string long_name(1000, 'x');
  CHECK(directory(long_name).size() < 255);
  CHECK(directory(long_name + "a") != directory(long_name + "b"));
  CHECK(mr::job_directory({.checkpoint_dir = "/var/jobs/a"}) == "/var/jobs/a");
}

namespace {
struct Older {
  std::string project;
  int region = 0;
  bool ui = false;
};
BOOST_DESCRIBE_STRUCT(Older, (), (project, region, ui))
}  // namespace

TEST_CASE("a program's own option wins over a runner's or the dashboard's") {
  mr::PipelineOptions pipeline;
  Older own;
  mr::OptionSet flags(pipeline);
  flags.add(own);
  const std::vector<const char*> arguments{"--project=mill", "--region=7", "--ui", "--parallelism=2"};
  CHECK(flags.parse(arguments) == mr::OptionSet::Request::run);
  CHECK(std::tie(own.project, own.region, own.ui) == std::tuple("mill", 7, true));
  CHECK(pipeline.project.empty());
  CHECK_FALSE(pipeline.ui);
  CHECK(pipeline.parallelism == 2);
}
