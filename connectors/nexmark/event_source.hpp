#pragma once

#include <millrace/connectors/nexmark/generator.hpp>
#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace::nexmark {

/// Emits what the events from `first` up to `end` give. Lanes call it concurrently.
using EmitEvents = std::function<void(const Generator&, Generator::Event first, Generator::Event end, Turn&)>;

/// Inside a transform's expand(): one ordered split that all lanes read. Its watermark trails the events by 4 seconds.
AnyCollection read_events(const PBegin& begin, const Config& config, ElementTypePtr type, EmitEvents emit);

}  // namespace millrace::nexmark
