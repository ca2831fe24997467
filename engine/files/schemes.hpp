#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// "gs" for gs://bucket/name, and empty for a local path.
std::string_view scheme_of(std::string_view path);

/// Local files, and those of every registered scheme, told apart by their paths. A path with another scheme is an
/// IoError that says what the program lacks.
std::shared_ptr<FileSystem> any_file_system();

/// Makes any_file_system() pass the paths that start with SCHEME:// on, whole, to what `make` returns. It is called
/// when such a path is first used, and its result is shared for as long as anything uses it. Thread-safe.
void register_file_system(std::string scheme, std::shared_ptr<FileSystem> (*make)());

}  // namespace millrace
