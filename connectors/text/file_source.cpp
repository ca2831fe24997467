#include <millrace/connectors/filesystems/conversion.hpp>
#include <millrace/connectors/tail/tail_split.hpp>
#include <millrace/connectors/text/file_sequence.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/connectors/text/stored_files.hpp>
#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

bool names_standard_input(const std::optional<std::string>& pattern) {
  return pattern == "-" || pattern == "/dev/stdin";
}

class FileSource final : public Source {
 public:
  /// Without a pattern, each input element is one.
  FileSource(ReadPlan plan, std::optional<std::string> pattern)
      : plan_(std::move(plan)), pattern_(std::move(pattern)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& input, size_t row) const override {
    std::vector<std::unique_ptr<Split>> splits;
    if (plan_.options.open_stream) {
      splits.push_back(split_of_stream(plan_, plan_.options.open_stream(), pattern_.value_or("")));
      return splits;
    }
    if (names_standard_input(pattern_)) {
      splits.push_back(split_of_stream(plan_, standard_input(), kStandardInputName));
      return splits;
    }
    FileSystem& files = *plan_.options.files;
    const std::string pattern = pattern_ ? *pattern_ : std::string(input.values<std::string>()[row]);
    if (plan_.options.follow) {
      check_can_follow(files, pattern);
      const std::optional<FileInfo> info = files.info(pattern);
      const bool is_stream = info && info->kind == FileInfo::Kind::stream;
      splits.push_back(is_stream ? split_of_stream(plan_, files.open(pattern), pattern)
                                 : tail::make_split(plan_, pattern));
      return splits;
    }
    return split_files(plan_, find_files(files, pattern, pattern_ ? EmptyMatch::refuse : EmptyMatch::allow));
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    return plan_.options.follow ? tail::restore_split(plan_, in) : restore_stored_files(plan_, in);
  }

 private:
  ReadPlan plan_;
  std::optional<std::string> pattern_;
};

/// The primitive that reads what each input element stands for.
struct ReadFiles {
  ReadPlan plan;
  std::optional<std::string> pattern;

  AnyCollection expand(const AnyCollection& input) const {
    const FileReadOptions& options = plan.options;
    if (!options.encoding.empty()) from_encoding(options.encoding);  // Refuses an unknown one.
    constexpr size_t kLargest = size_t{1} << 30;
    if (options.limits.chunk_size == 0 ||
        std::max(options.limits.chunk_size, options.limits.max_record_size) > kLargest) {
      input.builder().refuse("a chunk has at least 1 byte, and a chunk or record at most 1 GiB");
    }
    if (options.starts_at_end && !options.follow) input.builder().refuse("from_end() needs follow()");
    if (options.max_open_files == 0) input.builder().refuse("at least 1 file must be allowed to be open");
    if (plan.is_distributed) check_workers_can_read(input.builder());
    return detail::define_read(input, plan.format.type,
                               {.source = std::make_shared<FileSource>(plan, pattern),
                                .kind = options.follow ? SourceKind::endless_without_event_time : SourceKind::finite,
                                .payload = fmt::format("{} pattern={} encoding={} utf8={} limit={}",
                                                       plan.format.description, pattern.value_or(""), options.encoding,
                                                       options.checks_utf8, options.limits.max_record_size)});
  }

  void check_workers_can_read(const GraphBuilder& builder) const {
    if (names_standard_input(pattern)) builder.refuse(stream_refusal("standard input"));
    if (plan.options.open_stream) builder.refuse(stream_refusal(pattern.value_or("")));
    if (plan.options.follow) {
      builder.refuse(
          "a distributed runner cannot follow files, which takes one process that holds them open as they rotate; "
          "copy them to Kafka with the embedded engine, and read that");
    }
  }
};

}  // namespace

AnyCollection read_files(const PBegin& begin, const std::string& pattern, const FileReadOptions& options,
                         FileFormat format) {
  return begin | Impulse() | ReadFiles{{options, std::move(format), begin.builder().is_distributed}, pattern};
}

AnyCollection read_files(const PCollection<std::string>& patterns, const FileReadOptions& options, FileFormat format) {
  return patterns | ReadFiles{{options, std::move(format), patterns.builder().is_distributed}, std::nullopt};
}

}  // namespace millrace
