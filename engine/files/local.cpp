#include <millrace/engine/files/local.hpp>

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace millrace {
namespace {

/// Repeats a system call that a signal interrupts.
template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

const char* system_path(const std::string& path) { return path.empty() ? "." : path.c_str(); }

int open_descriptor(const std::string& path, int flags, std::string_view action) {
  const int number = uninterrupted([&] { return ::open(system_path(path), flags | O_CLOEXEC | O_NOCTTY, 0666); });
  if (number < 0) throw_errno(action, path);
  return number;
}

int duplicate(int inherited, const std::string& name) {
  const int number = ::fcntl(inherited, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (number < 0) throw_errno("use", name);
  return number;
}

bool is_ready(int descriptor, short event, int timeout_ms) {
  pollfd request{.fd = descriptor, .events = event};
  return uninterrupted([&] { return ::poll(&request, 1, timeout_ms); }) != 0;
}

FileInfo to_info(const struct stat& status) {
  using enum FileInfo::Kind;
  constexpr int64_t kNanos = 1'000'000'000;
  constexpr int64_t kLastSecond = INT64_MAX / kNanos - 1;
  return {.kind = S_ISREG(status.st_mode) ? regular : (S_ISDIR(status.st_mode) ? directory : stream),
          .size = static_cast<uint64_t>(status.st_size),
          .device = status.st_dev,
          .inode = status.st_ino,
          .modified = std::clamp<int64_t>(status.st_mtim.tv_sec, 0, kLastSecond) * kNanos + status.st_mtim.tv_nsec};
}

class LocalInput final : public InputFile {
 public:
  LocalInput(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {
    const FileInfo::Kind kind = LocalInput::info().kind;
    if (kind == FileInfo::Kind::directory) throw IoError(fmt::format("cannot read {}: it is a directory", path_));
    is_stream_ = kind == FileInfo::Kind::stream;
    // A larger pipe lets the writer run ahead while a chunk is processed. What is not a pipe refuses, harmlessly.
    if (is_stream_ && ::fcntl(descriptor, F_GETPIPE_SZ) < kPipeSize) ::fcntl(descriptor, F_SETPIPE_SZ, kPipeSize);
  }

  FileInfo info() const override {
    struct stat status{};
    if (::fstat(descriptor(), &status) != 0) throw_errno("read", path_);
    return to_info(status);
  }

  std::optional<size_t> read(std::span<char> into) override {
    if (is_stream_ && !is_ready(descriptor(), POLLIN, 0)) return std::nullopt;
    const ssize_t count = uninterrupted([&] { return ::read(descriptor(), into.data(), into.size()); });
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EAGAIN) throw_errno("read", path_);
    return std::nullopt;
  }

  size_t read_at(uint64_t offset, std::span<char> into) const override {
    size_t filled = 0;
    while (filled < into.size()) {
      const ssize_t count = uninterrupted([&] {
        return ::pread(descriptor(), into.data() + filled, into.size() - filled, static_cast<off_t>(offset + filled));
      });
      if (count < 0) throw_errno("read", path_);
      if (count == 0) break;
      filled += static_cast<size_t>(count);
    }
    return filled;
  }

  int descriptor() const override { return descriptor_.get(); }

 private:
  static constexpr int kPipeSize = 1 << 20;

  Descriptor descriptor_;
  std::string path_;
  bool is_stream_ = false;
};

class LocalOutput final : public OutputFile {
 public:
  LocalOutput(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = uninterrupted([&] { return ::write(descriptor_.get(), bytes.data(), bytes.size()); });
      if (count >= 0) {
        bytes.remove_prefix(static_cast<size_t>(count));
      } else if (errno == EAGAIN) {
        is_ready(descriptor_.get(), POLLOUT, -1);
      } else {
        throw_errno("write", path_);
      }
    }
  }

  void start_sync() override { ::sync_file_range(descriptor_.get(), 0, 0, SYNC_FILE_RANGE_WRITE); }

  void sync() override {
    if (::fdatasync(descriptor_.get()) != 0) throw_errno("write", path_);
  }

 private:
  Descriptor descriptor_;
  std::string path_;
};

struct LocalLock final : FileLock {
  explicit LocalLock(int number) : descriptor(number) {}
  Descriptor descriptor;
};

class LocalFileSystem final : public FileSystem {
 public:
  std::optional<FileInfo> info(const std::string& path) override {
    struct stat status{};
    if (::stat(system_path(path), &status) == 0) return to_info(status);
    if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) throw_errno("look up", path);
    return std::nullopt;
  }

  std::vector<DirectoryEntry> list(const std::string& directory) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(system_path(directory)), ::closedir);
    if (!stream) throw_errno("list", directory);
    std::vector<DirectoryEntry> entries;
    while (true) {
      errno = 0;
      const dirent* entry = ::readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") entries.push_back({std::string(name), is_directory(stream.get(), *entry)});
    }
    if (errno != 0) throw_errno("list", directory);
    return entries;
  }

  std::unique_ptr<InputFile> open(const std::string& path) override {
    // Without O_NONBLOCK, opening a FIFO would wait for its writer.
    return std::make_unique<LocalInput>(open_descriptor(path, O_RDONLY | O_NONBLOCK, "read"), path);
  }

  std::unique_ptr<OutputFile> append(const std::string& path) override {
    return std::make_unique<LocalOutput>(open_descriptor(path, O_WRONLY | O_CREAT | O_APPEND, "write"), path);
  }

  void truncate(const std::string& path, uint64_t size) override {
    if (::truncate(path.c_str(), static_cast<off_t>(size)) != 0) throw_errno("write", path);
  }

  std::unique_ptr<FileLock> try_lock(const std::string& path) override {
    auto lock = std::make_unique<LocalLock>(open_descriptor(path, O_RDWR | O_CREAT, "lock"));
    if (::flock(lock->descriptor.get(), LOCK_EX | LOCK_NB) == 0) return lock;
    if (errno != EWOULDBLOCK) throw_errno("lock", path);
    return nullptr;
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) throw_errno("put in place", to);
  }

  bool rename_if_free(const std::string& from, const std::string& to) override {
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
    if (errno == EEXIST) return false;
    // This kind of file system, such as NFS, has no such operation.
    if (errno == EINVAL || errno == ENOSYS) return FileSystem::rename_if_free(from, to);
    throw_errno("put in place", to);
  }

  void remove(const std::string& path) override {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw_errno("remove", path);
  }

  void create_directory(const std::string& path) override {
    const std::string name = path.substr(0, path.find_last_not_of('/') + 1);
    if (const auto existing = info(name)) {
      if (existing->kind == FileInfo::Kind::directory) return;
      throw IoError(fmt::format("cannot create the directory {}: a file has that name", name));
    }
    const std::string parent = directory_of(name);
    if (!name.empty()) create_directory(parent);
    if (::mkdir(name.c_str(), 0777) != 0 && errno != EEXIST) throw_errno("create the directory", name);
    sync_directory(parent);
  }

  void sync_directory(const std::string& path) override {
    const Descriptor directory(open_descriptor(path, O_RDONLY | O_DIRECTORY, "sync"));
    // EINVAL: this kind of file system has no such operation.
    if (::fsync(directory.get()) != 0 && errno != EINVAL) throw_errno("sync", path);
  }

 private:
  static bool is_directory(DIR* parent, const dirent& entry) {
    if (entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
    struct stat status{};
    return ::fstatat(::dirfd(parent), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
  }
};

}  // namespace

std::shared_ptr<FileSystem> local_file_system() { return std::make_shared<LocalFileSystem>(); }

std::unique_ptr<InputFile> standard_input() {
  const std::string name = "standard input";
  return std::make_unique<LocalInput>(duplicate(STDIN_FILENO, name), name);
}

std::unique_ptr<OutputFile> standard_output() {
  const std::string name = "standard output";
  return std::make_unique<LocalOutput>(duplicate(STDOUT_FILENO, name), name);
}

ScratchFile make_scratch_file() {
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string name = "a temporary file in " + directory;
  std::string path = directory + "/millrace-XXXXXX";
  const Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (file.get() < 0 || ::unlink(path.c_str()) != 0) throw_errno("create", name);
  return {std::make_unique<LocalOutput>(duplicate(file.get(), name), name),
          std::make_unique<LocalInput>(duplicate(file.get(), name), name)};
}

void throw_errno(std::string_view action, const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  throw IoError(fmt::format("cannot {} {}: {}", action, system_path(path), cause));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

}  // namespace millrace
