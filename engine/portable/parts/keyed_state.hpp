#pragma once

#include <millrace/engine/portable/parts/inner_job.hpp>
#include <millrace/engine/state/keyed_stage.hpp>

namespace millrace::portable {

/// A keyed stage on endless input, which takes packets of one key each. A key's state is a key group that holds only
/// that key: the runner keeps what the group saves, and wakes it when its earliest timer is due. So the group learns of
/// the watermark only from its own timers.
Implementation keep_state_in_runner(std::shared_ptr<const Excerpt> excerpt, std::shared_ptr<const KeyedSharing> keyed,
                                    Bundle& bundle);

}  // namespace millrace::portable
