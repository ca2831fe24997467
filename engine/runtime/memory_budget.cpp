#include <millrace/engine/runtime/memory_budget.hpp>

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

namespace millrace {

namespace {

constexpr size_t kSmallestScale = size_t{256} << 10;
constexpr size_t kLargestPage = size_t{1} << 20;
constexpr size_t kLargestBacklog = size_t{8} << 20;
constexpr std::chrono::milliseconds kMeasureEvery(1);

uint64_t system_page() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

/// The lowest limit of a cgroup and its ancestors. In a container only some of their folders exist.
uint64_t cgroup_limit(const std::string& mount, std::string group, const char* file) {
  uint64_t lowest = UINT64_MAX;
  for (;; group.resize(group.rfind('/'))) {
    if (uint64_t limit = 0; std::ifstream(mount + group + file) >> limit) lowest = std::min(lowest, limit);
    if (group.find('/') == std::string::npos) return lowest;
  }
}

}  // namespace

uint64_t available_memory(const std::string& root) {
  uint64_t lowest = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * system_page();
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) {
      lowest = std::min(lowest, cgroup_limit(root + "/sys/fs/cgroup", group, "/memory.max"));
    } else if (controllers == "memory") {
      lowest = std::min(lowest, cgroup_limit(root + "/sys/fs/cgroup/memory", group, "/memory.limit_in_bytes"));
    }
  }
  return lowest;
}

MemoryBudget::MemoryBudget(std::optional<ByteSize> limit, size_t lanes)
    : limit_(limit ? limit->bytes : available_memory() / 3 * 2),
      scale_(std::max<size_t>(limit_, kSmallestScale)),
      backlog_per_lane_(std::min(scale_ / 16 / lanes, kLargestBacklog)),
      statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

MemoryBudget::~MemoryBudget() {
  if (statm_ >= 0) close(statm_);
}

size_t MemoryBudget::page_size() const { return std::min(scale_ / 1024, kLargestPage); }

uint64_t MemoryBudget::measure() {
  stale_at_ = std::chrono::steady_clock::now() + kMeasureEvery;
  // In pages: all that is mapped, what is resident, and the part of that which files back and the kernel can drop.
  std::array<char, 128> text{};
  if (pread(statm_, text.data(), text.size() - 1, 0) <= 0) return used_;
  std::array<uint64_t, 3> pages{};
  char* next = text.data();
  for (uint64_t& count : pages) count = std::strtoull(next, &next, 10);
  return used_ = (pages[1] - pages[2]) * system_page();
}

bool MemoryBudget::is_short() {
  return (std::chrono::steady_clock::now() >= stale_at_.load() ? measure() : used_.load()) > limit_ / 2;
}

bool MemoryBudget::trim() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  return measure() <= limit_ / 5 * 2;
}

}  // namespace millrace
