#pragma once

#include <millrace/engine/options/pipeline_options.hpp>

namespace millrace {

/// Whether a job sets a bad record aside and carries on. Unless it is told, an endless one does and a finite one fails.
inline bool rejects_bad_records(const PipelineOptions& options, bool is_bounded) {
  return options.on_bad_record ? *options.on_bad_record != OnBadRecord::fail : !is_bounded;
}

}  // namespace millrace
