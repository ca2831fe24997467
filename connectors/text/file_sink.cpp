#include <millrace/connectors/filesystems/staging_area.hpp>
#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/connectors/text/shard_names.hpp>
#include <millrace/connectors/text/shared_output.hpp>
#include <millrace/connectors/text/sink_stages.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

constexpr size_t kMaxShards = 99'999;

bool names_stream(const std::string& prefix, FileSystem& files) {
  if (names_standard_output(prefix)) return true;
  const std::optional<FileInfo> info = files.info(prefix);
  return info && info->kind == FileInfo::Kind::stream;
}

void check_settings(const GraphBuilder& builder, const std::string& prefix, const FileWriteOptions& options) {
  if (prefix.empty()) builder.refuse("the output's name is empty");
  if ((prefix + options.suffix).find('\0') != std::string::npos) builder.refuse("the output's name has a NUL in it");
  if (options.suffix.find('/') != std::string::npos) builder.refuse("a suffix cannot have a slash in it");
  if (options.shards == 0 || options.shards > kMaxShards) {
    builder.refuse(fmt::format("the number of shards is {}, and must be from 1 to {}", options.shards, kMaxShards));
  }
  if (options.shards > 1 && !options.numbers_shards) builder.refuse("without_sharding() allows only one shard");
  if (options.roll_size == uint64_t{0}) builder.refuse("the roll size must be above 0");
  if (options.roll_interval && *options.roll_interval <= Duration(0))
    builder.refuse("the roll interval must be above 0");
}

void check_windows(const AnyCollection& input, const FileWriteOptions& options) {
  const GraphBuilder& builder = input.builder();
  const WindowingStrategy windowing = input.windowing();
  if (options.is_windowed && windowing.needs_merging()) {
    builder.refuse("these windows merge only at a grouping, so group or combine before a windowed write");
  }
  if (options.is_windowed && (options.roll_size || options.roll_interval)) {
    builder.refuse("a windowed write does not roll: a window's file is complete when the window closes");
  }
  if (input.is_bounded() || !options.is_windowed) return;
  if (const auto why = windowing.why_not_groupable(false)) builder.refuse(*why);
}

}  // namespace

void write_files(const AnyCollection& input, const std::string& prefix, const FileWriteOptions& options,
                 RecordFormat format) {
  GraphBuilder& builder = input.builder();
  check_settings(builder, prefix, options);
  const bool is_stream = names_stream(prefix, *options.files);

  const ShardNames names(prefix, options, input.is_bounded() || is_stream);
  const std::string target = fmt::format("write {}\n", names.identity());
  if (!is_stream) {
    check_windows(input, options);
    for (const TransformNode& other : builder.graph().transforms) {
      if (other.outputs.empty() && other.payload.find(target) != std::string::npos)
        builder.refuse(fmt::format("{} writes to {} too", other.name, prefix));
    }
  }

  std::string payload =
      fmt::format("sink {}{} shards={} header={}", target, format.description, options.shards, format.header);
  if (builder.is_distributed) {
    if (is_stream) {
      builder.refuse(
          fmt::format("the workers of a distributed runner cannot write to {}; name files that they can reach",
                      names_standard_output(prefix) ? "standard output" : "the pipe or device " + prefix));
    }
    const auto output = std::make_shared<const SharedOutput>(
        WritePlan{prefix, options, std::move(format), input.is_bounded()}, builder);
    return (input.is_bounded() ? write_finite_together : write_endless_together)(input, output, payload);
  }
  const auto make_stage = [make = is_stream ? make_stream_sink : make_shard_sink,
                           plan = WritePlan{prefix, options, std::move(format), input.is_bounded()}](
                              const StageContext& context) { return make(context, plan); };
  Implementation implementation{.make_stage = make_stage,
                                .windows = options.is_windowed && !is_stream ? WindowUse::needs : WindowUse::ignores,
                                .is_durable_sink = !is_stream && !input.is_bounded()};
  if (!is_stream) {
    implementation.output_prefixes = names.prefixes();
    implementation.output_prefixes.push_back(names.directory() + std::string(kStagedPrefix));
  }
  if (names_standard_output(prefix)) implementation.output_prefixes = {kStandardOutputPath};
  builder.define({.payload = std::move(payload), .inputs = {input.id()}, .implementation = std::move(implementation)});
}

}  // namespace millrace
