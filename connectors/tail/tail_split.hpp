#pragma once

#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace::tail {

/// The endless split that follows the files which `pattern` matches. Each log is one of its parts. It borrows `plan`.
std::unique_ptr<Split> make_split(const ReadPlan& plan, std::string pattern);
std::unique_ptr<Split> restore_split(const ReadPlan& plan, Decoder& in);

}  // namespace millrace::tail
