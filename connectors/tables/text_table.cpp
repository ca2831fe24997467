#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/tables/row_format.hpp>
#include <millrace/connectors/tables/sampling.hpp>
#include <millrace/connectors/tables/text_output.hpp>
#include <millrace/connectors/tables/text_table.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/catalog/overwritable.hpp>
#include <millrace/engine/transforms/dead_letters.hpp>

#include <fmt/core.h>

#include <map>

namespace millrace {
namespace tables {
namespace {

using Streams = std::map<std::string, std::shared_ptr<SampledStream>>;

void check_is_path(FileSystem& files, const std::string& location, std::string_view what) {
  try {
    files.is_object_store(location);
  } catch (const IoError& error) {
    throw GraphError(fmt::format("cannot use {}: {}", what, error.what()));
  }
  if (location.starts_with("~/")) {
    throw GraphError(
        fmt::format("~ is not expanded in {}; write the whole path, or ./~ for a folder of that name", what));
  }
}

/// Text under such a name would be of no use to the programs that open it.
void check_names_text(const std::string& location) {
  const std::string extension = format_named_by(location).extension;
  const std::string plain = extension.substr(0, extension.find('.', 1));
  for (const char* binary :
       {".parquet", ".orc", ".avro", ".arrow", ".feather", ".xls", ".xlsx", ".ods", ".sqlite", ".duckdb", ".zip"}) {
    if (fold_name(plain) != fold_name(binary)) continue;
    throw GraphError(fmt::format("{} files are not written; name a .csv, .tsv or .jsonl file", binary));
  }
}

/// Whether a finite write to this location would replace anything.
bool holds_data(const std::string& location) {
  if (location == "-") return false;
  const std::optional<FileInfo> file =
      any_file_system()->info(format_named_by(location).extension.empty() ? location + "-00000-of-00001" : location);
  return file && file->kind == FileInfo::Kind::regular && file->size > 0;
}

/// The first of bad.txt, bad-2.txt and so on that holds nothing.
std::string vacant_location(const std::string& location) {
  const std::string extension = format_named_by(location).extension;
  std::string vacant = location;
  for (size_t number = 2; holds_data(vacant); ++number)
    vacant = fmt::format("{}-{}{}", location.substr(0, location.size() - extension.size()), number, extension);
  return vacant;
}

/// Workers build the graph again later, perhaps after the job itself has changed what `look` would find.
std::string as_submitted(GraphBuilder& builder, const std::string& question, FunctionRef<std::string()> look) {
  return builder.is_distributed ? builder.learn(question, look) : look();
}

/// Where a table's text is read from.
class Input {
 public:
  Input(const sql::TableDefinition& definition, Streams& streams)
      : pattern_(definition.location), follow_(definition.follow) {
    const bool is_standard = pattern_ == "-" || pattern_ == "/dev/stdin";
    const std::optional<FileInfo> info = is_standard ? std::nullopt : files_->info(pattern_);
    if (is_standard || (info && info->kind == FileInfo::Kind::stream)) {
      if (is_standard) pattern_ = "standard input";
      std::shared_ptr<SampledStream>& known = streams[pattern_];
      if (!known)
        known = std::make_shared<SampledStream>(is_standard ? standard_input() : files_->open(pattern_), pattern_);
      stream_ = known;
    } else if ((!info || pattern_.ends_with('/')) && pattern_.find_first_of("*?[{") == std::string::npos) {
      // What INSERT INTO has written under this name.
      awaited_ = shards_of(pattern_);
      if (!paths(awaited_).empty()) pattern_ = awaited_;
    }
  }

  const std::string& pattern() const { return pattern_; }
  /// Where no file has the name yet, either it or the files of an INSERT may come.
  const std::string& pattern_to_follow() const { return awaited_.empty() ? pattern_ : awaited_; }
  const std::shared_ptr<SampledStream>& stream() const { return stream_; }

  TextShape infer(TextProperties properties, const sql::Columns& declared) const {
    const NamedFormat named = format_named_by(pattern_);
    if (!properties.format) properties.format = named.format;
    // Some programs call any table a TSV file, or a CSV file, so the content has the last word on an inferred one.
    const char separator = declared.empty() || properties.csv.separator != '\0' ? '\0' : named.separator;
    const auto shape_of = [&](const Sample& sample) {
      try {
        return infer_shape(sample.pieces, properties, declared);
      } catch (const Error& error) {
        throw GraphError(fmt::format("cannot read {} as a table: {}", printable(pattern_), error.what()));
      }
    };
    Sample sample;
    if (!stream_) {
      const bool must_exist = declared.empty() && !properties.has_own_columns();
      const std::vector<std::string> found = must_exist && !follow_ ? match_files(*files_, pattern_) : paths(pattern_);
      if (must_exist && found.empty()) throw NoRowsYet("no file matches " + printable(pattern_) + " yet" + kAdvice);
      sample = sample_files(*files_, found, properties.encoding, follow_);
    } else if (declared.empty() ? !properties.has_own_columns() : properties.format != Format::csv) {
      sample =
          stream_->sample(properties.encoding, [&](const Sample& so_far) { return shape_of(so_far).sampled_rows > 0; });
    }

    size_t sampled = 0;
    for (const SamplePiece& piece : sample.pieces) sampled += piece.text.size();
    if (sampled == 0 && !properties.format) properties.format = format_of_empty_log();
    TextShape shape = shape_of(sample);
    if (shape.sampled_rows == 0 && follow_ && !stream_ && declared.empty() && !properties.has_own_columns()) {
      throw NoRowsYet(printable(pattern_) + " has no rows yet" + kAdvice);
    }
    if (separator != '\0') shape.separator = separator;
    check_names(shape.columns);
    if (sample.bytes && sampled > 0) {
      shape.rows =
          static_cast<uint64_t>(*sample.bytes / static_cast<double>(sampled) * static_cast<double>(shape.sampled_rows));
    }
    return shape;
  }

 private:
  static constexpr const char* kAdvice = " to infer columns from; CREATE EXTERNAL TABLE can declare them";

  /// A log that has just been rotated is still one.
  std::optional<Format> format_of_empty_log() const {
    const std::string_view name = std::string_view(pattern_).substr(pattern_.rfind('/') + 1);
    if (name.find("access.log") != std::string_view::npos || name.find("access_log") != std::string_view::npos) {
      return Format::access;
    }
    return name.starts_with("syslog") ? std::optional(Format::syslog) : std::nullopt;
  }

  void check_names(const sql::Columns& columns) const {
    for (const sql::Column& column : columns) {
      if (detail::is_utf8(column.name)) continue;
      throw GraphError(printable(pattern_) +
                       R"( is not UTF-8; name its encoding, as in TBLPROPERTIES '{"encoding": "windows-1252"}')");
    }
  }

  std::vector<std::string> paths(const std::string& pattern) const {
    const bool is_plain = pattern.find_first_of("*?[{") == std::string::npos;
    if (is_plain && !files_->info(pattern)) return {};
    return match_files(*files_, pattern, EmptyMatch::allow);
  }

  std::shared_ptr<FileSystem> files_ = any_file_system();
  std::string pattern_;
  std::string awaited_;
  bool follow_;
  std::shared_ptr<SampledStream> stream_;
};

struct ReadText {
  std::string pattern;
  FileReadOptions options;
  FileFormat format;

  AnyCollection expand(const PBegin& begin) const { return read_files(begin, pattern, options, format); }
};

void write_dead_letters(const PCollection<Reject>& rejects, const std::string& location,
                        std::optional<Duration> roll_interval) {
  const auto append = [](const Batch& batch, size_t begin, size_t end, Encoder& out) {
    for (size_t row = begin; row < end; ++row) {
      out.raw(batch.values<Reject>()[row].record.data);
      out.byte('\n');
    }
  };
  write_to(rejects, location, {.description = "records", .append = append}, roll_interval);
}

class TextTable final : public sql::Table, public sql::Overwritable {
 public:
  TextTable(const sql::TableDefinition& definition, Streams& streams, GraphBuilder& builder)
      : definition_(definition), properties_(parse_text_properties(definition.properties)) {
    if (definition.location.empty()) throw GraphError("a text table needs a LOCATION");
    check_is_path(*files_, definition.location, "a text table's location");
    check_is_path(*files_, properties_.dead_letter_file, "deadLetterFile");
    if (definition.is_target && !properties_.format) check_names_text(definition.location);
    if (definition.is_target) {
      const auto look = [&] { return std::string(holds_data(definition.location) ? "yes" : "no"); };
      is_occupied_ = as_submitted(builder, "is there data at " + definition.location, look) == "yes";
      return;
    }
    definition_.follow = properties_.follow.value_or(definition.follow);
    if (definition_.follow) check_can_follow(*files_, definition.location);
    const Input& input = input_.emplace(definition_, streams);
    const std::string question = fmt::format("text table at {} with {} of {}", definition.location,
                                             definition.properties, to_string(sql::Type::row(definition.columns)));
    shape_ = TextShape::decode(
        builder.learn(question, [&] { return input.infer(properties_, definition.columns).encode(); }));
    // A resumed job must look for the same files, whichever have appeared since.
    pattern_ =
        definition_.follow && !input.stream()
            ? builder.learn("files followed at " + definition.location, [&] { return input.pattern_to_follow(); })
            : as_submitted(builder, "files at " + definition.location, [&] { return input.pattern(); });
  }

  std::string description() const override {
    const std::string location = '\'' + printable(definition_.location) + '\'';
    return input_ ? fmt::format("{} ({})", location, name_of(shape_.format)) : location;
  }
  const sql::Columns& columns() const override {
    return definition_.columns.empty() ? shape_.columns : definition_.columns;
  }

  sql::TableFacts facts() const override {
    const bool is_stream = input_ && input_->stream();
    // A second read would write its dead letters to the same files.
    return {.is_endless = definition_.follow,
            .reads_once = is_stream || !properties_.dead_letter_file.empty(),
            .rows = shape_.rows ? std::optional(static_cast<double>(*shape_.rows)) : std::nullopt};
  }

  AnyCollection read(const PBegin& begin, const std::vector<sql::Wanted>& wanted) const override {
    // Apart, since GCC 12 destroys a nested aggregate's members twice if a later initialiser throws.
    FileFormat format = row_format(definition_, properties_, shape_, wanted);
    ReadText read{
        pattern_, {.follow = definition_.follow, .encoding = properties_.encoding, .files = files_}, std::move(format)};
    if (const auto& stream = input_.value().stream()) read.options.open_stream = [stream] { return stream->take(); };
    if (properties_.dead_letter_file.empty()) return begin | read;
    const auto [records, rejects] = begin | with_dead_letters(std::move(read));
    const std::string& location = properties_.dead_letter_file;
    const auto look = [&] { return definition_.follow ? location : vacant_location(location); };
    write_dead_letters(rejects, as_submitted(begin.builder(), "dead letters near " + location, look),
                       properties_.roll_interval);
    return records;
  }

  sql::Updates updates() const override { return sql::Updates::changelog; }

  bool is_occupied() const override { return is_occupied_; }

  void write(const sql::Result& result) const override {
    TextProperties properties = properties_;
    // Beam's own tables have declared columns, a prefix for a location, and no header.
    const bool is_prefix = definition_.location != "-" && format_named_by(definition_.location).extension.empty();
    if (!properties.header) properties.header = definition_.columns.empty() || !is_prefix;
    write_rows(result, definition_.location, properties);
  }

 private:
  /// It keeps a bucket's credentials and connections for all of the statement.
  std::shared_ptr<FileSystem> files_ = any_file_system();
  sql::TableDefinition definition_;
  TextProperties properties_;
  std::optional<Input> input_;
  std::string pattern_;
  TextShape shape_;
  bool is_occupied_ = false;
};

}  // namespace
}  // namespace tables

sql::TableType text_table_type() {
  return {.name = "text",
          .prefix = "",
          .open = [streams = std::make_shared<tables::Streams>()](const sql::TableDefinition& definition,
                                                                  GraphBuilder& builder) {
            return std::make_shared<const tables::TextTable>(definition, *streams, builder);
          }};
}

}  // namespace millrace
