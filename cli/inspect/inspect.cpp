#include "inspect.hpp"

#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/options/flags.hpp>

#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace millrace::cli {
namespace {

enum class ReportFormat : uint8_t { table, json };
BOOST_DESCRIBE_ENUM(ReportFormat, table, json)

template <class T>
detail::OptionField field(const char* name, T& member, const char* help) {
  using Access = detail::MemberAccess<T>;
  return {.name = name,
          .member = &member,
          .shape = Access::kShape,
          .placeholder = Access::placeholder(),
          .assign = [](void* to, const auto& texts) { *static_cast<T*>(to) = Access::parse(texts); },
          .help = help,
          .default_texts = Access::format(member)};
}

/// Takes the folder out, and leaves the flags.
std::optional<std::string> take_folder(std::span<const char* const> words, std::vector<const char*>& flags) {
  std::optional<std::string> folder;
  bool is_value = false;
  for (const char* word : words) {
    const std::string_view text = word;
    if (text.starts_with("--") || is_value) {
      flags.push_back(word);
      is_value = text.starts_with("--") && text.find('=') == std::string_view::npos && fold_name(text) != "verify";
    } else if (std::exchange(folder, word)) {
      throw OptionError("give one job directory at a time");
    }
  }
  return folder;
}

bool is_job_directory(FileSystem& files, const std::string& path) {
  const std::optional<FileInfo> info = files.info(path);
  if (!info || info->kind != FileInfo::Kind::directory) return false;
  return files.info(path + "/checkpoint") || files.info(path + "/lock") || files.info(path + "/rejects");
}

[[noreturn]] void refuse(FileSystem& files, const std::string& path) {
  const std::optional<FileInfo> info = files.info(path);
  if (!info) throw Error(fmt::format("cannot inspect {}: there is no such folder", path));
  std::vector<std::string> jobs;
  if (info->kind == FileInfo::Kind::directory) {
    for (const DirectoryEntry& entry : files.list(path)) {
      if (is_job_directory(files, path + '/' + entry.name)) jobs.push_back(path + '/' + entry.name);
    }
  }
  std::sort(jobs.begin(), jobs.end());
  throw Error(fmt::format("{} is no job directory{}{}", path,
                          jobs.empty() ? "; that is the --checkpointDir, or .millrace/<jobName>" : ", but these are: ",
                          fmt::join(jobs, ", ")));
}

}  // namespace

int run_inspect(std::span<const char* const> words) {
  ReportFormat format = ReportFormat::table;
  uint32_t examples = 3;
  bool verify = false;
  const std::vector<detail::OptionField> fields{
      field("format", format, "For people, or for programs"),
      field("examples", examples, "How many rejected records to show for each reason"),
      field("verify", verify, "Read all the state, and check its checksums")};
  if (std::ranges::any_of(words, [](std::string_view word) { return word == "--help" || word == "-h"; })) {
    fmt::print(
        "Usage: millrace inspect [OPTION]... JOBDIR\nShows a job's checkpoint, positions, watermarks, state sizes and "
        "rejects. It changes nothing, and the job may be running.\n\nOptions:\n");
    for (const detail::OptionField& option : fields) fmt::print("{}", help_line(option));
    return EXIT_SUCCESS;
  }
  std::vector<const char*> flags;
  std::optional<std::string> folder = take_folder(words, flags);
  detail::apply_flags(fields, flags);
  if (folder.value_or("").empty()) throw OptionError("name the job directory, as in: millrace inspect .millrace/NAME");
  while (folder->size() > 1 && folder->ends_with('/')) folder->pop_back();
  if (!is_job_directory(*local_file_system(), *folder)) refuse(*local_file_system(), *folder);

  Report report{.directory = *folder};
  read_checkpoint(report, verify);
  read_rejects(report, examples);
  fmt::print("{}", format == ReportFormat::json ? as_json(report) : as_tables(report));
  return report.problems.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace millrace::cli
