#pragma once

#include <millrace/engine/portable/parts/bundle.hpp>

#include <string>

// What the pipeline's proto and the worker must call alike.

namespace millrace::portable {

inline constexpr const char* kMainInput = "in";
inline constexpr const char* kStateId = "group";

inline std::string output_name(size_t index) { return "out" + std::to_string(index); }
inline std::string side_input_name(size_t index) { return "side" + std::to_string(index); }
inline const char* timer_family(Clock clock) { return clock == Clock::event ? "event" : "processing"; }

}  // namespace millrace::portable
