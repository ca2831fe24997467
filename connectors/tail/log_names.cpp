#include <millrace/connectors/tail/log_names.hpp>
#include <millrace/connectors/tail/rotated_names.hpp>

namespace millrace::tail {

void LogNames::learn(Catalog& catalog, const Survey& survey) {
  for (auto& [name, log] : catalog.logs) add(log, log.target);
  // A name sorts before those that rotation makes of it.
  for (const auto& [path, id] : survey.paths) {
    const Survey::Entry& entry = survey.entries.at(id);
    if (!entry.is_matched || entry.path() != path) continue;
    Log* log = by_suffix(path);
    if (log == nullptr) {
      log = &catalog.logs[without_compression(path)];
      log->name = without_compression(path);
    }
    add(*log, path == log->name ? entry.target : "");
  }
}

void LogNames::forget(const std::set<const Log*>& logs) {
  std::erase_if(names_, [&](const auto& name) { return logs.contains(name.second); });
}

void LogNames::note_owner(const Survey::Entry& entry, const Log& log) {
  if (named(name_before_infix(entry.path())) == &log) uses_infix_.insert(&log);
}

Log* LogNames::named(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

Log* LogNames::owner_of(const Survey::Entry& entry) const {
  for (const std::string& path : entry.paths) {
    if (Log* log = named(name_before_infix(path)); log != nullptr && uses_infix_.contains(log)) return log;
    if (Log* log = by_suffix(path)) return log;
    if (Log* log = named(path)) return log;
  }
  return nullptr;
}

void LogNames::add(Log& log, const std::string& target) {
  names_.emplace(log.name, &log);
  if (!target.empty()) names_.emplace(target, &log);
}

Log* LogNames::by_suffix(const std::string& path) const {
  for (const std::string& name : names_before_suffix(path)) {
    if (Log* log = named(name)) return log;
  }
  return nullptr;
}

}  // namespace millrace::tail
