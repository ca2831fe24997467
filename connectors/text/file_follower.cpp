#include <millrace/connectors/text/file_follower.hpp>
#include <millrace/engine/base/log.hpp>

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kBytesCompared = 1024;

/// False where the kernel may not see a change: on a network or shared file system, or behind a link.
bool gives_notice(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr std::array<uint32_t, 6> kLocalKinds{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
  struct statfs status{};
  std::error_code error;
  return ::statfs(path.c_str(), &status) == 0 &&
         std::find(kLocalKinds.begin(), kLocalKinds.end(), static_cast<uint32_t>(status.f_type)) != kLocalKinds.end() &&
         fs::canonical(path, error) == fs::absolute(path, error).lexically_normal();
}

}  // namespace

class FileFollower::Generation final : public InputFile {
 public:
  explicit Generation(FileFollower& follower) : follower_(follower) {}

  FileInfo info() const override { return follower_.current_.file->info(); }
  std::optional<size_t> read(std::span<char> into) override { return follower_.read(into); }
  size_t read_at(uint64_t offset, std::span<char> into) const override {
    return follower_.current_.file->read_at(offset, into);
  }
  int descriptor() const override { return follower_.notices_.get(); }

 private:
  FileFollower& follower_;
};

FileFollower::FileFollower(std::shared_ptr<FileSystem> files, std::string path)
    : files_(std::move(files)), path_(std::move(path)), notices_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (notices_.get() < 0) throw_errno("watch", path_);
  current_ = open();
  recheck_interval_ = std::chrono::seconds(gives_notice(path_) ? 60 : 1);
  // Only a hint that the file has been replaced, which the next recheck finds anyway.
  ::inotify_add_watch(notices_.get(), (directory_of(path_) + ".").c_str(), IN_CREATE | IN_MOVED_TO);
}

FileFollower::OpenFile FileFollower::open() {
  OpenFile opened{files_->open(path_), ::inotify_add_watch(notices_.get(), path_.c_str(), IN_MODIFY)};
  if (opened.watch < 0 && errno != ENOENT) throw_errno("watch", path_);
  return opened;
}

std::unique_ptr<InputFile> FileFollower::next_generation() {
  if (!std::exchange(has_next_generation_, false)) return nullptr;
  offset_ = 0;
  last_bytes_.clear();
  return std::make_unique<Generation>(*this);
}

void FileFollower::drain() {
  look_around();
  is_draining_ = true;
  current_.end = current_.size();
  for (OpenFile& successor : successors_) successor.end = successor.size();
}

std::optional<size_t> FileFollower::read(std::span<char> into) {
  if (!is_draining_) look_around();
  // A writer goes on with the old file until it opens the new one. So the old one is complete only if it has no more
  // after a newer one was seen to have something.
  const bool is_replaced =
      std::any_of(successors_.begin(), successors_.end(), [](const OpenFile& file) { return file.size() > 0; });
  into = into.first(std::min<uint64_t>(into.size(), current_.end - std::min(current_.end, offset_)));
  const size_t count = current_.file->read_at(offset_, into);
  if (!still_holds_what_was_read()) {
    log::warn("{} was truncated after byte {}; reading it from the start", path_, offset_);
    has_next_generation_ = true;
    return 0;
  }
  if (count > 0) {
    offset_ += count;
    const size_t kept = std::min(count, kBytesCompared);
    last_bytes_.append(into.data() + count - kept, kept);
    last_bytes_.erase(0, last_bytes_.size() - std::min(last_bytes_.size(), kBytesCompared));
    return count;
  }
  if (!is_replaced) return is_draining_ ? std::optional<size_t>(0) : std::nullopt;
  log::info("{} was replaced; reading the new file", path_);
  ::inotify_rm_watch(notices_.get(), current_.watch);
  current_ = std::move(successors_.front());
  successors_.pop_front();
  has_next_generation_ = true;
  return 0;
}

bool FileFollower::still_holds_what_was_read() const {
  std::array<char, kBytesCompared> now;
  const size_t count = current_.file->read_at(offset_ - last_bytes_.size(), std::span(now).first(last_bytes_.size()));
  return std::string_view(now.data(), count) == last_bytes_;
}

/// Takes the notices first, so that whatever happens after the look leaves a new one.
void FileFollower::look_around() {
  unopened_arrivals_ += take_notices();
  const std::optional<FileInfo> at_path = files_->info(path_);
  const auto is_at_path = [&](const OpenFile& open) { return at_path && at_path->is_same_file(open.file->info()); };
  if (at_path && at_path->kind == FileInfo::Kind::regular && !is_at_path(current_) &&
      std::none_of(successors_.begin(), successors_.end(), is_at_path)) {
    // A log that is rotated while empty would otherwise use up descriptors. The newest may still have a writer.
    if (successors_.size() > 1 && successors_.end()[-2].size() == 0) {
      ::inotify_rm_watch(notices_.get(), successors_.end()[-2].watch);
      successors_.erase(successors_.end() - 2);
    }
    successors_.push_back(open());
    --unopened_arrivals_;
  }
  if (unopened_arrivals_ > 0) {
    log::warn("{} file(s) had the name {} and lost it before they could be opened; their lines are not read",
              std::exchange(unopened_arrivals_, 0), path_);
  }
}

/// Returns how many of them say that a file took the path.
int FileFollower::take_notices() {
  const std::string_view name = std::string_view(path_).substr(path_.rfind('/') + 1);
  alignas(inotify_event) std::array<char, 4096> events;
  int arrivals = 0;
  for (ssize_t size = 0; (size = ::read(notices_.get(), events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      if (event->len > 0 && name == event->name) ++arrivals;
      at += sizeof(inotify_event) + event->len;
    }
  }
  return arrivals;
}

}  // namespace millrace
