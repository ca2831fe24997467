#pragma once

#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

/// Defines the transform that is being applied as a sink: a Stage with no output.
///
/// Its inlets format their batches into buffers of their own lane, noting `context().lane().ticket` and calling
/// `context().add_backlog()`. Stage::run() then writes what has come, in ticket order if order matters: every later
/// batch has a higher ticket. start() finds out whether the output can be written at all, and prepare(), commit() and
/// abort() put finite output in place or take it away.
inline PDone define_sink(const AnyCollection& input, std::string payload,
                         std::function<std::unique_ptr<Stage>(const StageContext&)> make_stage,
                         WindowUse windows = WindowUse::needs) {
  input.builder().define({.payload = "sink " + std::move(payload),
                          .inputs = {input.id()},
                          .implementation = {.make_stage = std::move(make_stage), .windows = windows}});
  return {};
}

}  // namespace millrace
