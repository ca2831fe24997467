#pragma once

#include <millrace/windowing/time.hpp>

#include <optional>

namespace millrace::sql {

/// What a user says about queries besides their text.
struct Settings {
  /// Files and topics are endless.
  bool follow = false;
  /// For windows over endless input that has no WATERMARK: how far out of order its rows may be.
  std::optional<Duration> max_delay;
  /// State that would grow without bound is dropped once its key has had no input for this long, by the clock.
  std::optional<Duration> state_ttl;
};

}  // namespace millrace::sql
