#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <fmt/core.h>
#include <xxhash.h>

#include <cerrno>

namespace millrace {
namespace {

constexpr int kMaxThreads = 1024;

/// `name` as one visible file name that no other name maps to.
std::string folder_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string folder;
  for (const char c : name) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
                       c == '-' || (c == '.' && !folder.empty());
    folder += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  if (!folder.empty() && folder.size() <= kLongest) return folder;
  return fmt::format("{}~{:016x}", folder.substr(0, kLongest), XXH3_64bits(name.data(), name.size()));
}

}  // namespace

std::string program_name() { return program_invocation_short_name; }

std::string job_directory(const PipelineOptions& options) {
  return options.checkpoint_dir.empty() ? ".millrace/" + folder_name(options.job_name) : options.checkpoint_dir;
}

bool is_distributed(const PipelineOptions& options) { return !uses_runner(options, "DirectRunner"); }

void validate(const PipelineOptions& options) {
  validate_runner(options);
  if (options.threads < 0 || options.threads > kMaxThreads) {
    throw OptionError(
        fmt::format("--threads: {} is not from 1 to {}, or 0 for every core", options.threads, kMaxThreads));
  }
  if (options.checkpoint_interval && options.checkpoint_interval->count() <= 0) {
    throw OptionError("--checkpointInterval: it must be at least 1ms");
  }
  if (options.idle_timeout && options.idle_timeout->count() < 0)
    throw OptionError("--idleTimeout: it cannot be negative");
  if (!options.file_system && !scheme_of(options.checkpoint_dir).empty()) {
    throw OptionError(
        "--checkpointDir: it must be a folder on a disk, not a URL, since a job locks it and appends to its files");
  }
  if (options.job_name.empty()) throw OptionError("--jobName: the name is empty");
}

}  // namespace millrace
