#pragma once

#include <millrace/windowing/window.hpp>

namespace millrace {

/// The reason of a reject whose window the watermark has expired.
inline std::string why_late(const Window& window, Timestamp watermark) {
  return "late: its window " + to_string(window) + " had expired, with the watermark at " + to_string(watermark);
}

}  // namespace millrace
