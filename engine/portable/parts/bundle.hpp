#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/runtime/batch.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace millrace {
class JobServices;
}

namespace millrace::portable {

/// What outlives bundles, and is shared by all that one worker runs. Any thread may call it.
class WorkerCache {
 public:
  /// The one object under `name`, which the first caller makes while others wait.
  template <class T>
  std::shared_ptr<T> find(const std::string& name, FunctionRef<std::shared_ptr<T>()> make) {
    Entry& entry = entry_of(name);
    const std::lock_guard lock(entry.mutex);
    if (!entry.value) entry.value = make();
    return std::static_pointer_cast<T>(entry.value);
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<void> value;
  };
  Entry& entry_of(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return entries_[name];
  }

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

enum class Clock : uint8_t { event, processing };

struct TimerSetting {
  Timestamp time;
  /// The output watermark stays at or before this until it fires.
  Timestamp hold;
};

/// The element of a splittable part that is being read.
class Splittable {
 public:
  /// The share of it that has not been read.
  virtual double fraction_left() const = 0;
  /// Keeps that fraction of what is left, and gives the rest away through Bundle::leave(). False if it cannot.
  virtual bool split(double fraction) = 0;

 protected:
  ~Splittable() = default;
};

/// The runner, as one part sees it from whichever bundle is in hand. Only that bundle's thread calls it.
class Bundle {
 public:
  Bundle() = default;
  Bundle(const Bundle&) = delete;
  Bundle& operator=(const Bundle&) = delete;
  virtual ~Bundle() = default;

  virtual JobServices& job() = 0;
  virtual WorkerCache& cache() = 0;
  /// Adds to the bundle's metrics.
  virtual void report(std::vector<MetricResult> metrics) = 0;
  /// Answers the runner's questions. Whatever takes long calls it now and then, and says what it is reading.
  virtual void look_up(Splittable* reading = nullptr) = 0;

  /// Its elements, each with its size before it.
  virtual std::string read_side_input(size_t index, const Window& window) = 0;

  /// A stateful part keeps one string for each key, in the global window. An empty one is none.
  virtual std::vector<std::string> read_state(std::span<const std::string_view> keys) = 0;
  virtual void write_state(std::string_view key, std::string_view state, bool replaces) = 0;
  /// Without a setting, it is cleared. Each tag is a timer of its own.
  virtual void set_timer(std::string_view key, Clock clock, std::string_view tag,
                         std::optional<TimerSetting> setting) = 0;
  virtual void take_timers(std::function<void(std::string_view key, Clock, Timestamp)> take) = 0;

  /// Gives the runner one more element of a splittable part's input, which emits nothing before `watermark`.
  virtual void leave(const Batch& residual, Timestamp watermark) = 0;
  /// Runs `action` once the runner has committed the bundle, if it says so.
  virtual void when_committed(std::function<void()> action) = 0;
  /// The runner's watermark will not be past this before it has the bundle's results. The earliest such time is the
  /// watermark of the bundle's transforms: what is late by it might be dropped by the runner, so they reject it.
  virtual void hold_watermark(Timestamp watermark) = 0;
  /// The time at which the bundle's input so far holds the runner's watermark back.
  virtual Timestamp input_hold() const = 0;
};

}  // namespace millrace::portable
