#pragma once

#include <millrace/connectors/tail/scan.hpp>

namespace millrace::tail {

/// Which log a file belongs to, going by its name alone. It borrows the catalog's logs, for one scan.
class LogNames {
 public:
  /// Makes a log for each match that is not a rotated file of another.
  void learn(Catalog& catalog, const Survey& survey);
  void forget(const std::set<const Log*>& logs);
  /// The file has proved to be one of that log's.
  void note_owner(const Survey::Entry& entry, const Log& log);

  /// The log that has this name or target, or null.
  Log* named(const std::string& name) const;
  /// A mark before the extension counts only for a log that has been seen to rotate that way.
  Log* owner_of(const Survey::Entry& entry) const;

 private:
  void add(Log& log, const std::string& target);
  Log* by_suffix(const std::string& path) const;

  std::unordered_map<std::string, Log*> names_;
  std::set<const Log*> uses_infix_;
};

}  // namespace millrace::tail
