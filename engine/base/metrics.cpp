#include <millrace/engine/base/metrics.hpp>

#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>
#include <tuple>

namespace millrace {
namespace {

auto identity(const MetricResult& result) {
  return std::tie(result.transform, result.name_space, result.name, result.kind);
}

void merge(DistributionResult& total, const DistributionResult& part) {
  if (part.count == 0) return;
  total.min = total.count == 0 ? part.min : std::min(total.min, part.min);
  total.max = total.count == 0 ? part.max : std::max(total.max, part.max);
  total.sum = MetricCell::saturating_add(total.sum, part.sum);
  total.count += part.count;
}

void merge(MetricResult& total, const MetricResult& part) {
  switch (part.kind) {
    case MetricKind::counter:
      total.value = MetricCell::saturating_add(total.value, part.value);
      break;
    case MetricKind::distribution:
      merge(total.distribution, part.distribution);
      break;
    case MetricKind::gauge:
      if (part.set_at > total.set_at) std::tie(total.value, total.set_at) = std::tie(part.value, part.set_at);
      break;
  }
}

bool matches(const MetricFilter& filter, const MetricResult& result) {
  if (filter.name_space && *filter.name_space != result.name_space) return false;
  return !filter.transform || ('/' + result.transform + '/').find('/' + *filter.transform + '/') != std::string::npos;
}

}  // namespace

MetricName::MetricName(MetricKind kind, std::string name_space, std::string name)
    : kind_(kind), name_space_(std::move(name_space)), name_(std::move(name)) {
  const XXH128_hash_t outer =
      XXH3_128bits_withSeed(name_space_.data(), name_space_.size(), static_cast<uint64_t>(kind));
  const XXH128_hash_t inner = XXH3_128bits_withSeed(name_.data(), name_.size(), outer.low64);
  id_ = {.low = inner.low64, .high = inner.high64 ^ outer.high64};
}

void MetricCell::set(int64_t value) {
  sum_.store(value, kRelaxed);
  set_at_.store(std::chrono::steady_clock::now().time_since_epoch().count(), std::memory_order_release);
}

MetricResults::MetricResults(std::vector<MetricResult> parts) {
  std::sort(parts.begin(), parts.end(), [](const auto& a, const auto& b) { return identity(a) < identity(b); });
  for (MetricResult& part : parts) {
    if (!results_.empty() && identity(results_.back()) == identity(part)) {
      merge(results_.back(), part);
    } else {
      results_.push_back(std::move(part));
    }
  }
}

MetricResult MetricResults::combined(MetricKind kind, std::string_view name, const MetricFilter& filter) const {
  MetricResult total;
  for (const MetricResult& result : results_) {
    if (result.kind == kind && result.name == name && matches(filter, result)) merge(total, result);
  }
  return total;
}

int64_t MetricResults::counter(std::string_view name, const MetricFilter& filter) const {
  return combined(MetricKind::counter, name, filter).value;
}

DistributionResult MetricResults::distribution(std::string_view name, const MetricFilter& filter) const {
  return combined(MetricKind::distribution, name, filter).distribution;
}

std::optional<int64_t> MetricResults::gauge(std::string_view name, const MetricFilter& filter) const {
  const MetricResult latest = combined(MetricKind::gauge, name, filter);
  return latest.set_at == 0 ? std::nullopt : std::optional(latest.value);
}

struct MetricCells::Shared {
  struct Entry {
    explicit Entry(MetricName metric) : name(std::move(metric)) {}
    MetricCell cell;
    MetricName name;
  };

  std::string transform;
  std::mutex mutex;
  std::list<Entry> entries;
};

MetricCells::MetricCells(std::string transform) : slots_(1), shared_(std::make_unique<Shared>()) {
  shared_->transform = std::move(transform);
}

MetricCells::~MetricCells() = default;

MetricCell& MetricCells::insert(const MetricName& name) {
  constexpr size_t kGrowth = 8;
  const std::scoped_lock lock(shared_->mutex);
  if (2 * (shared_->entries.size() + 1) > slots_.size()) {
    slots_.assign(slots_.size() * kGrowth, {});
    mask_ = slots_.size() - 1;
    for (auto& entry : shared_->entries) find(entry.name.id()) = {entry.name.id(), &entry.cell};
  }
  MetricCell& added = shared_->entries.emplace_back(name).cell;
  find(name.id()) = {name.id(), &added};
  return added;
}

void MetricCells::read(std::vector<MetricResult>& out) const {
  const std::scoped_lock lock(shared_->mutex);
  for (const auto& [cell, name] : shared_->entries) {
    MetricResult result{
        .transform = shared_->transform, .name_space = name.name_space(), .name = name.name(), .kind = name.kind()};
    // The count and the time are written last and read first, so the values are at least as new as they are.
    const int64_t count = cell.count_.load();
    result.set_at = cell.set_at_.load();
    if (name.kind() != MetricKind::distribution) result.value = cell.sum_.load();
    if (count > 0) result.distribution = {count, cell.sum_.load(), cell.min_.load(), cell.max_.load()};
    out.push_back(std::move(result));
  }
}

struct MetricRegistry::Shared {
  std::mutex mutex;
  std::list<MetricCells> lanes;
};

MetricRegistry::MetricRegistry() : shared_(std::make_unique<Shared>()) {}
MetricRegistry::~MetricRegistry() = default;

MetricCells& MetricRegistry::add(std::string transform) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->lanes.emplace_back(std::move(transform));
}

MetricResults MetricRegistry::snapshot() const {
  std::vector<MetricResult> parts;
  const std::scoped_lock lock(shared_->mutex);
  for (const MetricCells& lane : shared_->lanes) lane.read(parts);
  return MetricResults(std::move(parts));
}

}  // namespace millrace
