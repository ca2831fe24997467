#pragma once

#include <string>
#include <vector>

/// What the names of files say about their rotation. A mark is ".N", ".old", or a date after ".", "-" or "_".
namespace millrace::tail {

std::string without_compression(const std::string& path);

/// The paths from which adding a mark, a compression's suffix or both gives `path`, shortest first:
/// app.log for app.log.2.gz or app.log-20240131.
std::vector<std::string> names_before_suffix(const std::string& path);

/// The path from which putting a mark before the extension gives `path`, or empty: app.log for app-2024-01-31.log.gz.
std::string name_before_infix(const std::string& path);

/// The path up to the first dot in its name, which all of a log's files start with.
std::string stem_of(const std::string& path);

/// For two rotated files of one log: a higher number, or an earlier date, is older.
bool is_named_older(const std::string& a, const std::string& b);

}  // namespace millrace::tail
