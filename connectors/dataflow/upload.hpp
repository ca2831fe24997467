#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/files/file_system.hpp>
#include <millrace/engine/portable/staging.hpp>

namespace millrace::dataflow {

/// Copies each file to its URL, several at once, unless it is there already. Leaves the rest undone once
/// `is_abandoned`, which any thread may call, says so. Returns how many it copied. Throws IoError.
size_t upload(FileSystem& store, std::span<const portable::StagedFile> files, FunctionRef<bool()> is_abandoned);

}  // namespace millrace::dataflow
