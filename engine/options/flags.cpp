#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/flags.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <system_error>

namespace millrace::detail {
namespace {

using Shape = OptionField::Shape;
using Texts = OptionField::Texts;

bool is_secret(const OptionField& field) { return field.shape == Shape::secret; }

bool names_file_of(const OptionField& field, std::string_view name) {
  return is_secret(field) && fold_name(name) == fold_name(file_flag_of(field));
}

/// The file's text without its last line ending. Errors leave the path out: it may be the secret, in the wrong place.
std::string read_secret(const std::string& flag, const std::string& path) {
  constexpr size_t kLimit = size_t{1} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string text(kLimit + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    throw OptionError(fmt::format("{}: cannot read the file: {}", flag, std::generic_category().message(errno)));
  }
  if (text.size() > kLimit) throw OptionError(flag + ": the file is larger than 1 MiB");
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  if (text.ends_with('\n')) text.pop_back();
  if (text.ends_with('\r')) text.pop_back();
  return {text.data(), text.size()};
}

Texts split_items(const Texts& values) {
  Texts items;
  for (const std::string& value : values) {
    if (!value.empty()) items.emplace_back();
    for (size_t at = 0; at < value.size(); ++at) {
      if (value[at] == ',') {
        items.emplace_back();
      } else {
        items.back() += value.compare(at, 2, "\\,") == 0 ? value[++at] : value[at];
      }
    }
  }
  return items;
}

/// Sorts the arguments by the field that each is for.
class FlagReader {
 public:
  FlagReader(std::span<const OptionField> fields, std::span<const char* const> arguments)
      : fields_(fields), arguments_(arguments) {
    while (next_ < arguments_.size()) read_flag();
  }

  Texts given(const OptionField& field) { return given_[&field]; }

 private:
  void read_flag() {
    const std::string_view argument = arguments_[next_++];
    if (!argument.starts_with("--") || argument == "--") refuse_stray(argument);
    const size_t equals = argument.find('=');
    const std::string_view name = argument.substr(0, equals).substr(2);
    const auto field = std::find_if(fields_.begin(), fields_.end(), [&](const auto& f) { return answers_to(f, name); });
    if (field == fields_.end()) refuse_unknown(name);

    std::string value(equals == std::string_view::npos ? read_value(*field, name) : argument.substr(equals + 1));
    if (names_file_of(*field, name)) {
      value = remember("secret file " + value, [&] { return read_secret(file_flag_of(*field), value); });
    }
    Texts& values = given_[&*field];
    if (!values.empty() && field->shape != Shape::list) {
      throw OptionError(flag_of(*field) + " is given twice, but takes one value");
    }
    values.push_back(std::move(value));
  }

  /// The value of a flag without "=".
  std::string_view read_value(const OptionField& field, std::string_view name) {
    if (next_ < arguments_.size() && !std::string_view(arguments_[next_]).starts_with("--")) return arguments_[next_++];
    if (field.shape == Shape::toggle) return "true";
    if (field.shape == Shape::optional) return {};
    throw OptionError(
        fmt::format("--{0} needs a value: --{0}={1}", name, names_file_of(field, name) ? "PATH" : field.placeholder));
  }

  std::string suggestion(std::string_view name) const {
    std::vector<std::string> flags{"--help"};
    for (const OptionField& field : fields_) {
      flags.push_back(flag_of(field));
      if (is_secret(field)) flags.push_back(file_flag_of(field));
    }
    return did_you_mean(name, flags);
  }

  [[noreturn]] void refuse_unknown(std::string_view name) const {
    // A secret may have run into its flag.
    for (const OptionField& field : fields_) {
      if (is_secret(field) && fold_name(name).starts_with(fold_name(field.name))) {
        throw OptionError(fmt::format("unknown option {0}...; did you mean \"{0}\"?", flag_of(field)));
      }
    }
    name = name.substr(0, name.find_first_of(" :"));
    throw OptionError(fmt::format("unknown option --{}{}", printable(name), suggestion(name)));
  }

  [[noreturn]] void refuse_stray(std::string_view argument) const {
    const bool quotable = std::none_of(fields_.begin(), fields_.end(), is_secret);
    const std::string advice = suggestion(argument.substr(0, argument.find('=')));
    throw OptionError(fmt::format(
        "argument {}{} is not an option{}", next_, quotable ? fmt::format(", \"{}\",", printable(argument)) : "",
        advice.empty() ? "; write --name=value, and put quotes around a value that holds a space or a *" : advice));
  }

  std::span<const OptionField> fields_;
  std::span<const char* const> arguments_;
  size_t next_ = 0;
  std::map<const OptionField*, Texts> given_;
};

void assign(const OptionField& field, const std::string& origin, const Texts& values) {
  const Texts texts = field.shape == Shape::list ? split_items(values) : values;
  if (field.required && (texts.empty() || texts.front().empty())) throw OptionError(origin + " cannot be empty");
  try {
    field.assign(field.member, texts);
  } catch (const std::exception& error) {
    throw OptionError(fmt::format("{}: {}", origin, error.what()));
  }
}

}  // namespace

std::string flag_of(const OptionField& field) {
  std::string flag = "--";
  bool word_start = false;
  for (const char c : field.name) {
    if (c != '_') flag += word_start ? static_cast<char>(std::toupper(static_cast<unsigned char>(c))) : c;
    word_start = c == '_';
  }
  return flag;
}

std::string file_flag_of(const OptionField& field) { return flag_of(field) + "File"; }

bool answers_to(const OptionField& field, std::string_view name) {
  const std::string folded = fold_name(name);
  const bool python_alias = field.of_pipeline && field.name == "experiments" && folded == "experiment";
  return folded == fold_name(field.name) || names_file_of(field, name) || python_alias;
}

std::string escape_item(std::string_view item) {
  std::string escaped;
  for (const char c : item) {
    if (c == ',') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

void apply_flags(std::span<const OptionField> fields, std::span<const char* const> arguments) {
  FlagReader flags(fields, arguments);
  std::vector<std::string> missing;
  for (const OptionField& field : fields) {
    const std::string inherited = field.variable.empty() ? "" : remember_variable(field.variable);
    if (const Texts given = flags.given(field); !given.empty()) {
      assign(field, flag_of(field), given);
    } else if (!inherited.empty()) {
      assign(field, "$" + field.variable, {inherited});
    } else if (field.required) {
      missing.push_back(flag_of(field) + (field.variable.empty() ? "" : " (or $" + field.variable + ")"));
    }
  }
  if (!missing.empty()) {
    throw OptionError(fmt::format("{} {} required", fmt::join(missing, " and "), missing.size() == 1 ? "is" : "are"));
  }
}

}  // namespace millrace::detail
