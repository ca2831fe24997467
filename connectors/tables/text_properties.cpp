#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/formats/csv_syntax.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/connectors/tables/text_properties.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/quantities.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <fmt/format.h>

#include <charconv>

namespace millrace::tables {
namespace {

using Value = const std::string&;

/// In the order of Format.
constexpr std::array<std::string_view, 8> kFormats{"csv",    "json",   "lines", "access",
                                                   "syslog", "logfmt", "nginx", "regex"};

char character(Value value) {
  if (value == "\\t" || value == "tab") return '\t';
  if (value.size() != 1) throw GraphError(fmt::format(R"("{}" is not one ASCII character)", printable(value)));
  return value[0];
}

/// Apache Commons CSV names these. Its others escape with backslashes.
constexpr std::array<std::string_view, 5> kCsvVariants{"TDF", "Default", "Excel", "RFC4180", "PostgreSQLCsv"};

void set_csv_variant(TextProperties& to, Value value) {
  const size_t variant = choose(value, {kCsvVariants.begin(), kCsvVariants.end()});
  if (!to.format) to.format = Format::csv;
  if (to.csv.separator == '\0') to.csv.separator = variant == 0 ? '\t' : ',';
}

void set_format(TextProperties& to, Value value) {
  if (find_name(value, kCsvVariants)) return set_csv_variant(to, value);
  std::vector<std::string_view> names(kFormats.begin(), kFormats.end());
  names.insert(names.end(), {"jsonl", "tsv"});
  const size_t index = choose(value, names);
  if (names[index] == "tsv") return set_csv_variant(to, "TDF");
  to.format = names[index] == "jsonl" ? Format::json : static_cast<Format>(index);
}

template <Format kFormat>
void set_pattern(TextProperties& to, Value value) {
  if (!to.format) to.format = kFormat;
  to.pattern = value;
  to.log_format(kFormat);
}

void set_epoch_unit(TextProperties& to, Value value) {
  constexpr std::array<int64_t, 4> kNanos{1'000'000'000, 1'000'000, 1000, 1};
  const size_t unit = choose(value, {"seconds", "milliseconds", "microseconds", "nanoseconds", "s", "ms", "us", "ns"});
  to.csv.epoch_unit = std::chrono::nanoseconds(kNanos.at(unit % kNanos.size()));
}

void set_year(TextProperties& to, Value value) {
  const char* const end = value.data() + value.size();
  if (std::from_chars(value.data(), end, to.year.emplace()).ptr != end) refuse_text(value, "is not a year");
  to.log_format(Format::syslog);
}

struct Property {
  std::string_view name;
  void (*set)(TextProperties& to, Value value);
};

constexpr std::array<Property, 17> kProperties{{
    {"format", set_format},
    {"csvformat", set_csv_variant},
    {"regex", set_pattern<Format::regex>},
    {"log_format", set_pattern<Format::nginx>},
    {"separator", [](TextProperties& to, Value value) { to.csv.separator = character(value); }},
    {"decimal_mark", [](TextProperties& to, Value value) { to.csv.decimal_mark = character(value); }},
    {"header", [](TextProperties& to, Value value) { to.header = flag(value); }},
    {"allow_missing_columns", [](TextProperties& to, Value value) { to.csv.allow_missing_columns = flag(value); }},
    {"guard_formulas", [](TextProperties& to, Value value) { to.csv.guard_formulas = flag(value); }},
    {"date_order",
     [](TextProperties& to, Value value) {
       to.csv.date_order = static_cast<DateOrder>(1 + choose(value, {"day_first", "month_first"}));
     }},
    {"epoch_unit", set_epoch_unit},
    {"time_zone", [](TextProperties& to, Value value) { to.csv.time_zone = LocalZone(value); }},
    {"year", set_year},
    {"encoding",
     [](TextProperties& to, Value value) {
       from_encoding(value);
       to.encoding = value;
     }},
    {"follow", [](TextProperties& to, Value value) { to.follow = flag(value); }},
    {"deadLetterFile", [](TextProperties& to, Value value) { to.dead_letter_file = value; }},
    {"roll_interval",
     [](TextProperties& to, Value value) { to.roll_interval = Duration(parse_duration(value, Duration(1))); }},
}};

}  // namespace

std::string_view name_of(Format format) { return kFormats.at(static_cast<size_t>(format)); }

bool TextProperties::set(std::string_view name, const std::string& value) {
  for (const Property& property : kProperties) {
    if (fold_name(property.name) != fold_name(name)) continue;
    try {
      property.set(*this, value);
      csv::check(csv);
    } catch (const Error& error) {
      throw GraphError(fmt::format(R"(property "{}": {})", property.name, error.what()));
    }
    return true;
  }
  return false;
}

std::vector<std::string> TextProperties::names() {
  std::vector<std::string> all;
  all.reserve(kProperties.size());
  for (const Property& property : kProperties) all.emplace_back(property.name);
  return all;
}

LogFormat TextProperties::log_format(Format kind) const {
  if (pattern.empty() && (kind == Format::regex || kind == Format::nginx)) {
    throw GraphError(fmt::format(R"(the format {} needs the property "{}")", name_of(kind),
                                 kind == Format::regex ? "regex" : "log_format"));
  }
  LogFormat log = kind == Format::access   ? LogFormat::access()
                  : kind == Format::syslog ? LogFormat::syslog()
                  : kind == Format::logfmt ? LogFormat::logfmt()
                  : kind == Format::nginx  ? LogFormat::nginx(pattern)
                                           : LogFormat::regex(pattern);
  if (year) log = log.in_year(*year);
  const auto unit = csv.epoch_unit.count() != 0 ? csv.epoch_unit : log.time_rules().text.epoch_unit;
  return log.with_rules({csv.date_order, unit, csv.time_zone});
}

TextProperties parse_text_properties(std::string_view json) {
  TextProperties properties;
  read_properties(json, "text", TextProperties::names(),
                  [&](std::string_view name, const std::string& value) { return properties.set(name, value); });
  if (!properties.pattern.empty() && properties.format < Format::nginx) {
    throw GraphError(fmt::format("the format {} takes no regex or log_format", name_of(*properties.format)));
  }
  return properties;
}

NamedFormat format_named_by(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::string_view plain = name.substr(0, name.size() - suffix_of(compression_named_by(name)).size());
  const size_t dot = plain.rfind('.');
  const size_t start = dot == 0 || dot == std::string_view::npos ? plain.size() : dot;
  const auto is = [&](std::string_view extension) { return equals_ignoring_case(plain.substr(start), extension); };
  NamedFormat named{.extension = std::string(name.substr(start))};
  if (is(".tsv") || is(".tab")) named.separator = '\t';
  if (is(".csv") || named.separator != '\0') named.format = Format::csv;
  if (is(".json") || is(".jsonl") || is(".ndjson")) named.format = Format::json;
  return named;
}

}  // namespace millrace::tables
