#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/flags.hpp>
#include <millrace/engine/options/option_set.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace millrace {

BOOST_DESCRIBE_ENUM(LogLevel, debug, info, warn, error, off)
BOOST_DESCRIBE_ENUM(OnBadRecord, fail, reject)
BOOST_DESCRIBE_ENUM(GraphFormat, dot, mermaid)

namespace {

using detail::OptionField;

constexpr std::array<std::string_view, 14> kOfRunners{"job_endpoint",     "job_server",
                                                      "environment_type", "environment_config",
                                                      "flink_master",     "spark_master",
                                                      "parallelism",      "runner_options",
                                                      "project",          "region",
                                                      "temp_location",    "num_workers",
                                                      "max_num_workers",  "autoscaling_algorithm"};

bool is_of_runners(const OptionField& field) {
  return field.of_pipeline && std::find(kOfRunners.begin(), kOfRunners.end(), field.name) != kOfRunners.end();
}

/// A program's own option of the same name takes the place of such a one.
bool gives_way(const OptionField& field) {
  return is_of_runners(field) || (field.of_pipeline && (field.name == "ui" || field.name == "print_graph"));
}

std::string snake_case(std::string_view name) {
  std::string out;
  for (const char c : name) {
    const auto letter = static_cast<unsigned char>(c);
    if (std::isupper(letter) != 0 && !out.empty() && out.back() != '_') out += '_';
    out += static_cast<char>(std::tolower(letter));
  }
  return out;
}

/// The help text, followed by where the value comes from if the flag is left out.
std::string explanation(const OptionField& field) {
  std::vector<std::string> notes;
  const std::string defaults = printable(fmt::format("{}", fmt::join(field.default_texts, ",")));
  if (field.required) {
    notes.emplace_back("required");
  } else if (!defaults.empty() && !(field.shape == OptionField::Shape::toggle && defaults == "false")) {
    notes.push_back("default: " + defaults);
  }
  if (field.shape == OptionField::Shape::secret) notes.push_back("or " + file_flag_of(field) + "=PATH");
  if (!field.variable.empty()) notes.push_back("or $" + field.variable);
  if (notes.empty()) return field.help;
  return fmt::format("{}{}({})", field.help, field.help.empty() ? "" : " ", fmt::join(notes, "; "));
}

}  // namespace

std::string detail::help_line(const OptionField& field) {
  constexpr size_t kColumn = 28;
  std::string usage = flag_of(field);
  if (field.shape == OptionField::Shape::optional) {
    usage += "[=" + field.placeholder + ']';
  } else if (field.shape != OptionField::Shape::toggle) {
    usage += '=' + field.placeholder;
  }
  const std::string text = explanation(field);
  if (text.empty()) return fmt::format("  {}\n", usage);
  if (usage.size() > kColumn) return fmt::format("  {}\n  {:{}}  {}\n", usage, "", kColumn, text);
  return fmt::format("  {:{}}  {}\n", usage, kColumn, text);
}

Help::Entry Help::Entry::required() {
  field_->required = true;
  return *this;
}

Help::Entry Help::Entry::env(std::string_view variable) {
  field_->variable = variable;
  return *this;
}

Help::Entry Help::Entry::placeholder(std::string_view text) {
  field_->placeholder = text;
  return *this;
}

void Help::summary(std::string_view text) { options_->summary_ = text; }

Help::Entry Help::explain(const void* member, std::string_view text) {
  for (OptionField& field : options_->fields_) {
    if (field.member != member) continue;
    field.help = text;
    return Entry(field);
  }
  throw OptionError(fmt::format("the option with the help \"{}\" is not in its BOOST_DESCRIBE_STRUCT line", text));
}

OptionSet::OptionSet(PipelineOptions& pipeline) : pipeline_(&pipeline) {
  const auto declare = [this](std::string_view name, auto& member, std::string_view text) {
    add_member(name, member);
    fields_.back().of_pipeline = true;
    return Help(*this)(member, text);
  };
  declare("runner", pipeline.runner, "What runs the pipeline").placeholder("NAME");
  declare("threads", pipeline.threads, "How many threads; 0 is one for each core");
  declare("job_name", pipeline.job_name, "The job's name").placeholder("NAME");
  declare("checkpoint_dir", pipeline.checkpoint_dir, "The job directory, in place of .millrace/<jobName>")
      .placeholder("PATH");
  declare("checkpoint_interval", pipeline.checkpoint_interval, "The time between checkpoints; 1s for an endless job");
  declare("reset", pipeline.reset, "Discard the checkpoint and start over");
  declare("memory_limit", pipeline.memory_limit, "The memory beyond which state spills to disk");
  declare("idle_timeout", pipeline.idle_timeout, "How long all input is quiet before the clock closes windows");
  declare("on_bad_record", pipeline.on_bad_record, "Unless set, a finite job fails and an endless one rejects");
  declare("log_level", pipeline.log_level, "The least level that is logged");
  declare("ui", pipeline.ui, "Serve the dashboard and /metrics, by default on this machine only")
      .placeholder("HOST:PORT");
  fields_.back().shape = Field::Shape::optional;
  declare("print_graph", pipeline.print_graph, "Print the pipeline's graph instead of running it");
  declare("experiments", pipeline.experiments, "Extra checks, for tests").placeholder("NAME,...");

  declare("job_endpoint", pipeline.job_endpoint, "A job server that is running").placeholder("HOST:PORT");
  declare("job_server", pipeline.job_server, "A job server to start: a program, a jar or a folder of jars")
      .placeholder("PATH");
  declare("environment_type", pipeline.environment_type, "Where workers run").placeholder("LOOPBACK|PROCESS|DOCKER");
  declare("environment_config", pipeline.environment_config, "The command or the image that starts a worker");
  declare("flink_master", pipeline.flink_master, "A Flink cluster's REST address").placeholder("HOST:PORT");
  declare("spark_master", pipeline.spark_master, "A Spark master").placeholder("URL");
  declare("parallelism", pipeline.parallelism, "How many bundles run at once; 0 leaves it to the runner");
  declare("runner_options", pipeline.runner_options, "Beam's options, which the runner gets as they are")
      .placeholder("NAME=VALUE,...");
  declare("project", pipeline.project, "Dataflow's project").placeholder("ID");
  declare("region", pipeline.region, "Dataflow's region").placeholder("NAME");
  declare("temp_location", pipeline.temp_location, "Where the program is staged for workers").placeholder("PATH");
  declare("num_workers", pipeline.num_workers, "How many machines Dataflow starts with; 0 leaves it to Dataflow");
  declare("max_num_workers", pipeline.max_num_workers, "How many it may use; 0 leaves it to Dataflow");
  declare("autoscaling_algorithm", pipeline.autoscaling_algorithm, "How it adds and removes them")
      .placeholder("NONE|THROUGHPUT_BASED");
}

OptionSet::~OptionSet() = default;

void OptionSet::add_field(std::string_view name, void* member, Field::Shape shape, std::string_view placeholder,
                          decltype(Field::assign) assign, decltype(Field::format) format) {
  Field added{.name = snake_case(name),
              .member = member,
              .shape = shape,
              .placeholder = std::string(placeholder),
              .assign = assign,
              .format = format,
              .default_texts = format(member)};
  const auto clashes = [&](const Field& other) { return answers_to(other, name) || answers_to(added, other.name); };
  std::erase_if(fields_, [&](const Field& other) { return gives_way(other) && clashes(other); });
  if (answers_to(added, "help") || std::any_of(fields_.begin(), fields_.end(), clashes)) {
    throw OptionError(fmt::format("the member {} needs a flag that another option has; rename it", name));
  }
  fields_.push_back(std::move(added));
}

OptionSet::Request OptionSet::parse(std::span<const char* const> arguments) {
  const auto asks_for_help = [](std::string_view argument) { return argument == "--help" || argument == "-h"; };
  if (std::any_of(arguments.begin(), arguments.end(), asks_for_help)) return Request::help;
  detail::apply_flags(fields_, arguments);
  validate(*pipeline_);
  return Request::run;
}

std::string OptionSet::help() const {
  std::string usage = "Usage: " + program_name();
  std::string own;
  std::string common;
  std::string of_runners;
  for (const Field& field : fields_) {
    if (field.required) usage += fmt::format(" {}={}", flag_of(field), field.placeholder);
    (is_of_runners(field) ? of_runners : field.of_pipeline ? common : own) += help_line(field);
  }
  usage += " [OPTION]...\n";
  if (!summary_.empty()) usage += summary_ + '\n';
  if (!own.empty()) usage += "\nOptions:\n" + own;
  return usage + "\nOptions of every pipeline:\n" + common + "\nOptions of distributed runners:\n" + of_runners;
}

std::vector<KV<std::string, std::string>> OptionSet::to_pairs() const {
  std::vector<KV<std::string, std::string>> pairs;
  for (const Field& field : fields_) {
    if (is_of_runners(field) && field.format(field.member) == field.default_texts) continue;
    const bool list = field.shape == Field::Shape::list;
    Field::Texts texts = field.format(field.member);
    if (list && texts.empty()) texts.emplace_back();
    for (const std::string& text : texts) pairs.push_back({field.name, list ? detail::escape_item(text) : text});
  }
  return pairs;
}

}  // namespace millrace
