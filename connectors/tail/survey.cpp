#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/connectors/tail/survey.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace millrace::tail {
namespace {

namespace fs = std::filesystem;

bool has_wildcard(const std::string& pattern) { return pattern.find_first_of("*?[{") != std::string::npos; }

std::string name_in(const std::string& path) { return path.substr(directory_of(path).size()); }

std::string target_of(const std::string& path) {
  std::error_code error;
  return fs::is_symlink(path, error) ? fs::canonical(path, error).string() : "";
}

/// A folder may be gone or closed to us, and a link may loop. What that hides is missed by whoever needs it.
template <class Look>
std::invoke_result_t<Look> or_nothing(Look look) {
  try {
    return look();
  } catch (const IoError&) {
    return {};
  }
}

}  // namespace

const Survey::Entry* Survey::find(const FileInfo& info) const {
  const auto found = entries.find(id_of(info));
  return found == entries.end() ? nullptr : &found->second;
}

const Survey::Entry* Survey::find(const std::string& path) const {
  const auto found = paths.find(path);
  return found == paths.end() ? nullptr : &entries.at(found->second);
}

Surveyor::Surveyor(const FileReadOptions& options, std::string pattern, const std::vector<std::string>& output_prefixes)
    : options_(options), pattern_(std::move(pattern)) {
  for (const std::string& prefix : output_prefixes) {
    output_prefixes_.push_back(real_directory(directory_of(prefix)) + name_in(prefix));
  }
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (::fstat(descriptor, &status) == 0) standard_outputs_.emplace(status.st_dev, status.st_ino);
  }
}

Survey Surveyor::take(std::set<std::string> directories) const {
  FileSystem& files = *options_.files;
  Survey survey{.directories = std::move(directories)};
  std::map<std::string, std::string> real_directories;
  const auto add = [&](const std::string& path, const std::string& target, bool is_matched) {
    const std::optional<FileInfo> info = or_nothing([&] { return files.info(path); });
    if (!info || info->kind != FileInfo::Kind::regular) return;
    const auto [real, is_new] = real_directories.try_emplace(directory_of(path));
    if (is_new) real->second = real_directory(real->first);
    const bool is_left_out = is_excluded(path, target.empty() ? real->second + name_in(path) : target, *info);
    survey.paths.emplace(path, Survey::id_of(*info));
    Survey::Entry& entry = survey.entries[Survey::id_of(*info)];
    const bool is_first = entry.paths.empty() || (!is_left_out && is_matched &&
                                                  (entry.is_excluded || (entry.target.empty() && !target.empty())));
    if (is_first) entry = {std::move(entry.paths), *info, is_matched && !is_left_out, is_left_out, target};
    entry.paths.insert(is_first ? entry.paths.begin() : entry.paths.end(), path);
  };

  if (!spans_directories()) survey.directories.insert(directory_of(pattern_));
  const std::optional<FileInfo> named = files.info(pattern_);
  std::vector<std::string> matches;
  if (has_wildcard(pattern_) || pattern_.empty() || (named && named->kind == FileInfo::Kind::directory)) {
    matches = match_files(files, pattern_, EmptyMatch::allow);
  } else {
    matches = {pattern_};
  }
  for (const std::string& path : matches) {
    const std::string target = target_of(path);
    add(path, target, true);
    survey.directories.insert(directory_of(path));
    if (!target.empty()) survey.directories.insert(directory_of(target));
    survey.has_links |= !target.empty();
  }
  for (const std::string& directory : survey.directories) {
    for (const DirectoryEntry& entry : or_nothing([&] { return files.list(directory); })) {
      const std::string path = directory + entry.name;
      if (!entry.is_directory && !survey.paths.contains(path)) add(path, "", false);
    }
  }
  return survey;
}

bool Surveyor::spans_directories() const {
  return has_wildcard(directory_of(pattern_)) || pattern_.find("**") != std::string::npos;
}

bool Surveyor::is_excluded(const std::string& path, const std::string& real_path, const FileInfo& info) const {
  // Whoever names one file means it.
  const auto fits = [](char wanted, char c) { return wanted == c || (wanted == '#' && c >= '0' && c <= '9'); };
  const auto is_own = [&](const std::string& prefix) {
    return path != pattern_ && prefix.size() <= real_path.size() &&
           std::equal(prefix.begin(), prefix.end(), real_path.begin(), fits);
  };
  if (path != pattern_ && standard_outputs_.contains(Survey::id_of(info))) return true;
  return std::any_of(output_prefixes_.begin(), output_prefixes_.end(), is_own) || is_named_by(options_.excluded, path);
}

std::string real_directory(const std::string& directory) {
  std::error_code error;
  const std::string real = fs::weakly_canonical(fs::absolute(directory + ".", error), error).string();
  return real.ends_with('/') ? real : real + '/';
}

}  // namespace millrace::tail
