#pragma once

#include <millrace/engine/base/user_context.hpp>

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

enum class MetricKind : uint8_t { counter, distribution, gauge };

/// A metric's identity. Equal names mean the same metric, whichever handle carries them.
class MetricName {
 public:
  /// A 128-bit hash of kind, namespace and name.
  struct Id {
    uint64_t low = 0;
    uint64_t high = 0;
    bool operator==(const Id&) const = default;
  };

  MetricName(MetricKind kind, std::string name_space, std::string name);

  Id id() const { return id_; }
  MetricKind kind() const { return kind_; }
  const std::string& name_space() const { return name_space_; }
  const std::string& name() const { return name_; }

 private:
  Id id_;
  MetricKind kind_;
  std::string name_space_;
  std::string name_;
};

/// One metric's value on one lane. One thread writes at a time, so no write needs a locked instruction.
class alignas(64) MetricCell {
 public:
  /// Adds to a counter. Totals stop at the limits of int64_t.
  void add(int64_t amount) { sum_.store(saturating_add(sum_.load(kRelaxed), amount), kRelaxed); }

  /// Adds a value to a distribution.
  void record(int64_t value) {
    add(value);
    if (value < min_.load(kRelaxed)) min_.store(value, kRelaxed);
    if (value > max_.load(kRelaxed)) max_.store(value, kRelaxed);
    count_.store(count_.load(kRelaxed) + 1, std::memory_order_release);
  }

  /// Sets a gauge.
  void set(int64_t value);

  static int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) [[unlikely]] {
      return b < 0 ? Limits::min() : Limits::max();
    }
    return sum;
  }

 private:
  friend class MetricCells;
  using Limits = std::numeric_limits<int64_t>;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  std::atomic<int64_t> sum_ = 0;
  std::atomic<int64_t> count_ = 0;
  std::atomic<int64_t> min_ = Limits::max();
  std::atomic<int64_t> max_ = Limits::min();
  std::atomic<int64_t> set_at_ = 0;
};

struct DistributionResult {
  int64_t count = 0;
  int64_t sum = 0;
  /// Both are 0 while count is.
  int64_t min = 0;
  int64_t max = 0;

  double mean() const { return count == 0 ? 0 : static_cast<double>(sum) / static_cast<double>(count); }
  bool operator==(const DistributionResult&) const = default;
};

/// One metric of one transform, over all lanes.
struct MetricResult {
  std::string transform;
  std::string name_space;
  std::string name;
  MetricKind kind = MetricKind::counter;
  /// A counter's total or a gauge's latest value.
  int64_t value = 0;
  DistributionResult distribution;
  /// When a gauge was set, in ticks of std::chrono::steady_clock.
  int64_t set_at = 0;
};

/// Narrows a query. What is left out matches everything.
struct MetricFilter {
  std::optional<std::string> name_space;
  /// A transform's full name, or whole parts of it: "Parse" matches "Load/Parse" and "Parse/Map".
  std::optional<std::string> transform;
};

/// A job's metrics at one moment. A query combines every metric that it matches.
class MetricResults {
 public:
  MetricResults() = default;
  /// Combines the parts that have the same transform, namespace, name and kind.
  explicit MetricResults(std::vector<MetricResult> parts);

  /// 0 if it was never incremented.
  int64_t counter(std::string_view name, const MetricFilter& filter = {}) const;
  DistributionResult distribution(std::string_view name, const MetricFilter& filter = {}) const;
  /// The value that was set last.
  std::optional<int64_t> gauge(std::string_view name, const MetricFilter& filter = {}) const;

  /// Ordered by transform, namespace and name.
  const std::vector<MetricResult>& all() const { return results_; }

 private:
  MetricResult combined(MetricKind kind, std::string_view name, const MetricFilter& filter) const;

  std::vector<MetricResult> results_;
};

/// The metrics of one transform on one lane. One thread at a time calls cell() and writes; any thread may call read().
class MetricCells {
 public:
  explicit MetricCells(std::string transform);
  MetricCells(const MetricCells&) = delete;
  MetricCells& operator=(const MetricCells&) = delete;
  ~MetricCells();

  /// Takes a lock only on a name's first use. The cell lives as long as this object.
  MetricCell& cell(const MetricName& name) {
    const Slot& slot = find(name.id());
    return slot.cell != nullptr ? *slot.cell : insert(name);
  }

  void read(std::vector<MetricResult>& out) const;

 private:
  struct Slot {
    MetricName::Id id;
    MetricCell* cell = nullptr;
  };
  struct Shared;

  /// The slot of `id`, or the free one that it would take.
  Slot& find(MetricName::Id id) {
    for (size_t at = id.low;; ++at) {
      Slot& slot = slots_[at & mask_];
      if (slot.id == id || slot.cell == nullptr) return slot;
    }
  }
  MetricCell& insert(const MetricName& name);

  // The writer's own index: a power of two of slots, at most half full.
  std::vector<Slot> slots_;
  size_t mask_ = 0;
  std::unique_ptr<Shared> shared_;
};

/// Owns all of a job's metric cells. Any thread may call it.
class MetricRegistry {
 public:
  MetricRegistry();
  MetricRegistry(const MetricRegistry&) = delete;
  MetricRegistry& operator=(const MetricRegistry&) = delete;
  ~MetricRegistry();

  /// Cells for one more lane of `transform`. They live as long as the registry.
  MetricCells& add(std::string transform);
  MetricResults snapshot() const;

 private:
  struct Shared;
  std::unique_ptr<Shared> shared_;
};

/// What Counter, Distribution and Gauge share. A handle is only a name: copy it, capture it, or keep it in a static.
/// It reports to the job and transform that run the caller, and outside a job it does nothing.
template <MetricKind Kind>
class MetricHandle {
 public:
  explicit MetricHandle(std::string name) : name_(Kind, {}, std::move(name)) {}
  MetricHandle(std::string name_space, std::string name) : name_(Kind, std::move(name_space), std::move(name)) {}

  const MetricName& name() const { return name_; }

 protected:
  MetricCell* current_cell() const {
    const UserContext* context = current_user_context;
    return context != nullptr && context->metrics != nullptr ? &context->metrics->cell(name_) : nullptr;
  }

 private:
  MetricName name_;
};

class Counter : public MetricHandle<MetricKind::counter> {
 public:
  using MetricHandle::MetricHandle;
  void inc(int64_t amount = 1) const {
    if (MetricCell* cell = current_cell()) cell->add(amount);
  }
  void dec(int64_t amount = 1) const { inc(-amount); }
};

/// The count, sum, minimum and maximum of the values that it is given.
class Distribution : public MetricHandle<MetricKind::distribution> {
 public:
  using MetricHandle::MetricHandle;
  void update(int64_t value) const {
    if (MetricCell* cell = current_cell()) cell->record(value);
  }
};

/// The latest of the values that it is given.
class Gauge : public MetricHandle<MetricKind::gauge> {
 public:
  using MetricHandle::MetricHandle;
  void set(int64_t value) const {
    if (MetricCell* cell = current_cell()) cell->set(value);
  }
};

}  // namespace millrace
