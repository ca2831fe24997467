#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/flags.hpp>
#include <millrace/engine/options/option_set.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace millrace {

BOOST_DESCRIBE_ENUM(LogLevel, debug, info, warn, error, off)
BOOST_DESCRIBE_ENUM(OnBadRecord, fail, reject)
BOOST_DESCRIBE_ENUM(GraphFormat, dot, mermaid)

namespace {

using detail::OptionField;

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
  for (const Field& field : fields_) {
    if (field.required) usage += fmt::format(" {}={}", flag_of(field), field.placeholder);
    (field.of_pipeline ? common : own) += help_line(field);
  }
  usage += " [OPTION]...\n";
  if (!summary_.empty()) usage += summary_ + '\n';
  if (!own.empty()) usage += "\nOptions:\n" + own;
  return usage + "\nOptions of every pipeline:\n" + common;
}

std::vector<KV<std::string, std::string>> OptionSet::to_pairs() const {
  std::vector<KV<std::string, std::string>> pairs;
  for (const Field& field : fields_) {
    const bool list = field.shape == Field::Shape::list;
    Field::Texts texts = field.format(field.member);
    if (list && texts.empty()) texts.emplace_back();
    for (const std::string& text : texts) pairs.push_back({field.name, list ? detail::escape_item(text) : text});
  }
  return pairs;
}

}  // namespace millrace
