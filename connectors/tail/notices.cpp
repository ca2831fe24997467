#include <millrace/connectors/tail/notices.hpp>

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace millrace::tail {
namespace {

constexpr uint32_t kEvents = IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR;

bool gives_notice(const std::string& directory) {
  namespace fs = std::filesystem;
  constexpr std::array<uint32_t, 6> kLocalKinds{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
  struct statfs status{};
  std::error_code error;
  return ::statfs(directory.c_str(), &status) == 0 &&
         std::find(kLocalKinds.begin(), kLocalKinds.end(), static_cast<uint32_t>(status.f_type)) != kLocalKinds.end() &&
         fs::canonical(directory, error) / "" == fs::absolute(directory, error).lexically_normal();
}

}  // namespace

Notices::Notices() : descriptor_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

bool Notices::watch(const std::set<std::string>& directories) {
  std::multimap<int, std::string> watches;
  bool has_new = false;
  are_complete_ = true;
  for (const std::string& directory : directories) {
    const int watch = ::inotify_add_watch(descriptor(), (directory + ".").c_str(), kEvents);
    are_complete_ = are_complete_ && watch >= 0 && gives_notice(directory + ".");
    if (watch < 0) continue;
    has_new |= !watches_.contains(watch);
    watches.emplace(watch, directory);
  }
  for (const auto& [watch, directory] : watches_) {
    if (!watches.contains(watch)) ::inotify_rm_watch(descriptor(), watch);
  }
  watches_ = std::move(watches);
  return has_new;
}

bool Notices::take(FunctionRef<void(const std::string& path)> written) {
  alignas(inotify_event) std::array<char, 16384> events;
  const ssize_t size = ::read(descriptor(), events.data(), events.size());
  bool has_other = false;
  for (const char* at = events.data(); at < events.data() + std::max<ssize_t>(size, 0);) {
    const auto* event = reinterpret_cast<const inotify_event*>(at);
    at += sizeof(inotify_event) + event->len;
    if (event->mask != IN_MODIFY || event->len == 0) {
      has_other = true;
      continue;
    }
    for (auto [watch, end] = watches_.equal_range(event->wd); watch != end; ++watch)
      written(watch->second + event->name);
  }
  return has_other;
}

}  // namespace millrace::tail
