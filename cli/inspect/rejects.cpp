#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/formats/rejects_io.hpp>

#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <tuple>

namespace millrace::cli {
namespace {

/// Beyond this many, reasons that are new count as one for each transform.
constexpr size_t kMostReasons = 1000;
constexpr size_t kLongestReason = 300;

bool is_word_part(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The end of the quoted text that starts at `open`, or of the reason.
size_t end_of_quote(std::string_view reason, size_t open) {
  for (size_t at = open + 1; at < reason.size(); ++at) {
    if (reason[at] == '\\')
      ++at;
    else if (reason[at] == reason[open])
      return at + 1;
  }
  return reason.size();
}

/// A reason with "..." for the values that it quotes, and # for each number or time.
std::string gist_of(std::string_view reason) {
  std::string gist;
  for (size_t at = 0; at < reason.size() && gist.size() < kLongestReason;) {
    const char c = reason[at];
    const bool starts_word = at == 0 || !is_word_part(reason[at - 1]);
    if (starts_word && (c == '"' || c == '\'')) {
      const size_t end = end_of_quote(reason, at);
      const bool is_name = gist.ends_with("field ") || gist.ends_with("column ");
      gist += is_name ? std::string(reason.substr(at, end - at)) : fmt::format("{0}...{0}", c);
      at = end;
    } else if (starts_word && is_digit(c)) {
      gist += '#';
      const auto goes_on = [&] {
        const bool joins = reason[at] == '.' || reason[at] == ':' || reason[at] == '-';
        return is_word_part(reason[at]) || (joins && at + 1 < reason.size() && is_digit(reason[at + 1]));
      };
      while (at < reason.size() && goes_on()) ++at;
    } else {
      gist += reason[at++];
    }
  }
  return gist;
}

class Tally {
 public:
  Tally(Report& report, size_t examples) : report_(report), examples_(examples) {}

  void read(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    size_t faults = 0;
    std::string first_fault;
    std::string line;
    // A last line without its end is being written, or is to be replaced by the next run.
    for (size_t number = 1; std::getline(file, line) && !file.eof(); ++number) {
      try {
        if (line.find_first_not_of(" \t\r") != std::string::npos) add(RejectsIO::parse_line(line, json_));
      } catch (const Error& error) {
        if (++faults == 1) first_fault = fmt::format("{}:{}: {}", path, number, error.what());
      }
    }
    if (faults > 1) first_fault += fmt::format(" (and {} more such lines)", faults - 1);
    if (faults > 0) report_.problems.push_back(first_fault);
    if (!file.eof()) report_.problems.push_back("cannot read " + path);
  }

 private:
  using Key = std::tuple<std::string, bool, std::string>;

  void add(const Reject& reject) {
    Key key{reject.transform, reject.late, gist_of(reject.reason)};
    if (groups_.size() >= kMostReasons && !groups_.contains(key)) std::get<2>(key) = "other reasons";
    const auto [group, is_new] = groups_.try_emplace(key, report_.rejects.size());
    if (is_new) report_.rejects.push_back({reject.transform, reject.late ? "late" : "bad", reject.reason});
    Report::Rejects& rejects = report_.rejects[group->second];
    if (rejects.reason != reject.reason) rejects.reason = std::get<2>(key);
    ++rejects.count;
    if (rejects.examples.size() == examples_) return;
    rejects.examples.push_back(
        {reject.reason, reject.origin, reject.origin.empty() ? reject.element : reject.record.data});
  }

  Report& report_;
  size_t examples_;
  JsonReader json_;
  /// Their places in the report.
  std::map<Key, size_t> groups_;
};

}  // namespace

void read_rejects(Report& report, size_t examples) {
  const std::shared_ptr<FileSystem> files = local_file_system();
  const std::string folder = report.directory + "/rejects/";
  try {
    if (!files->info(folder)) return;
    std::vector<std::string> paths;
    for (const DirectoryEntry& entry : files->list(folder)) {
      const std::optional<FileInfo> info = files->info(folder + entry.name);
      if (entry.name.ends_with(".jsonl") && info && info->kind == FileInfo::Kind::regular)
        paths.push_back(folder + entry.name);
    }
    // The latest run's come first, and so give the examples.
    std::sort(paths.rbegin(), paths.rend());
    Tally tally(report, examples);
    for (const std::string& path : paths) tally.read(path);
  } catch (const IoError& error) {
    report.problems.emplace_back(error.what());
  }
  std::stable_sort(report.rejects.begin(), report.rejects.end(),
                   [](const auto& a, const auto& b) { return a.count > b.count; });
}

}  // namespace millrace::cli
