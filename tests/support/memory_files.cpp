#include "support/memory_files.hpp"

#include <algorithm>

namespace support {

namespace {

std::string as_folder(const std::string& path) { return path.empty() || path.ends_with('/') ? path : path + "/"; }

}  // namespace

class MemoryFiles::Input final : public mr::InputFile {
 public:
  Input(MemoryFiles& files, std::shared_ptr<File> file) : files_(files), file_(std::move(file)) {}

  mr::FileInfo info() const override {
    const std::lock_guard lock(files_.mutex_);
    return {.size = file_->bytes.size(), .inode = file_->inode};
  }
  size_t read_at(uint64_t offset, std::span<char> into) const override {
    const std::lock_guard lock(files_.mutex_);
    return offset < file_->bytes.size() ? file_->bytes.copy(into.data(), into.size(), offset) : 0;
  }
  std::optional<size_t> read(std::span<char> into) override {
    const size_t count = read_at(offset_, into);
    offset_ += count;
    return count;
  }

 private:
  MemoryFiles& files_;
  std::shared_ptr<File> file_;
  uint64_t offset_ = 0;
};

class MemoryFiles::Output final : public mr::OutputFile {
 public:
  Output(MemoryFiles& files, std::shared_ptr<File> file, std::string path)
      : files_(files), file_(std::move(file)), path_(std::move(path)) {}

  void write(std::string_view bytes) override {
    const std::lock_guard lock(files_.mutex_);
    const bool is_dead = files_.has_failed_ && files_.for_good_;
    const bool fails = files_.fails_now();
    if (!is_dead) file_->bytes += bytes.substr(0, fails ? bytes.size() / 2 : bytes.size());
    if (fails) throw mr::IoError("cannot write " + path_ + ": injected failure");
    files_.bytes_written_ += bytes.size();
  }
  void sync() override {
    const std::lock_guard lock(files_.mutex_);
    files_.change(path_);
    file_->synced = file_->bytes;
  }

 private:
  MemoryFiles& files_;
  std::shared_ptr<File> file_;
  std::string path_;
};

class MemoryFiles::Lock final : public mr::FileLock {
 public:
  Lock(MemoryFiles& files, std::string path) : files_(files), path_(std::move(path)) {}
  ~Lock() override {
    const std::lock_guard lock(files_.mutex_);
    files_.locked_.erase(path_);
  }

 private:
  MemoryFiles& files_;
  std::string path_;
};

std::map<std::string, std::string> MemoryFiles::contents() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> all;
  for (const auto& [path, file] : names_) all.emplace(path, file->bytes);
  return all;
}

void MemoryFiles::overwrite(const std::string& path, std::string bytes) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<File> file = synced_names_[path] = make(path);
  file->synced = file->bytes = std::move(bytes);
}

void MemoryFiles::fail_at(size_t n, bool for_good) {
  const std::lock_guard lock(mutex_);
  calls_until_failure_ = n;
  for_good_ = for_good;
  has_failed_ = false;
}

bool MemoryFiles::has_failed() const {
  const std::lock_guard lock(mutex_);
  return has_failed_;
}

void MemoryFiles::recover() { fail_at(0, false); }

void MemoryFiles::lose_power(bool names) {
  const std::lock_guard lock(mutex_);
  if (names) names_ = synced_names_;
  synced_names_ = names_;
  for (const auto& [path, file] : names_) file->bytes = file->synced;
}

size_t MemoryFiles::bytes_written() const {
  const std::lock_guard lock(mutex_);
  return bytes_written_;
}

bool MemoryFiles::fails_now() {
  if (has_failed_) return for_good_;
  return has_failed_ = calls_until_failure_ > 0 && --calls_until_failure_ == 0;
}

void MemoryFiles::change(const std::string& path) {
  if (fails_now()) throw mr::IoError("cannot change " + path + ": injected failure");
}

std::shared_ptr<MemoryFiles::File> MemoryFiles::find(const std::string& path) const {
  const auto found = names_.find(path);
  if (found == names_.end()) throw mr::IoError("cannot find " + path);
  return found->second;
}

std::shared_ptr<MemoryFiles::File>& MemoryFiles::make(const std::string& path) {
  std::shared_ptr<File>& file = names_[path];
  if (!file) file = std::make_shared<File>(File{++inodes_});
  return file;
}

std::optional<mr::FileInfo> MemoryFiles::info(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (names_.contains(path)) return Input(*this, find(path)).info();
  if (folders_.contains(as_folder(path)) || !list(path).empty()) return mr::FileInfo{mr::FileInfo::Kind::directory};
  return std::nullopt;
}

std::vector<mr::DirectoryEntry> MemoryFiles::list(const std::string& directory) {
  const std::lock_guard lock(mutex_);
  const std::string folder = as_folder(directory);
  std::vector<mr::DirectoryEntry> entries;
  for (auto at = names_.lower_bound(folder); at != names_.end() && at->first.starts_with(folder); ++at) {
    const size_t slash = at->first.find('/', folder.size());
    std::string name = at->first.substr(folder.size(), slash - folder.size());
    if (entries.empty() || entries.back().name != name)
      entries.push_back({std::move(name), slash != std::string::npos});
  }
  return entries;
}

std::unique_ptr<mr::InputFile> MemoryFiles::open(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return std::make_unique<Input>(*this, find(path));
}

std::unique_ptr<mr::OutputFile> MemoryFiles::append(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (!names_.contains(path)) change(path);
  return std::make_unique<Output>(*this, make(path), path);
}

void MemoryFiles::truncate(const std::string& path, uint64_t size) {
  const std::lock_guard lock(mutex_);
  change(path);
  find(path)->bytes.resize(size);
}

std::unique_ptr<mr::FileLock> MemoryFiles::try_lock(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return locked_.insert(path).second ? std::make_unique<Lock>(*this, path) : nullptr;
}

void MemoryFiles::rename(const std::string& from, const std::string& to) {
  const std::lock_guard lock(mutex_);
  change(to);
  const std::shared_ptr<File> file = find(from);
  names_.erase(from);
  names_[to] = file;
}

void MemoryFiles::remove(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (!names_.contains(path)) return;
  change(path);
  names_.erase(path);
}

void MemoryFiles::create_directory(const std::string& path) {
  const std::lock_guard lock(mutex_);
  folders_.insert(as_folder(path));
}

void MemoryFiles::sync_directory(const std::string& path) {
  const std::lock_guard lock(mutex_);
  change(path);
  const auto is_inside = [folder = as_folder(path)](const auto& name) {
    return mr::directory_of(name.first) == folder;
  };
  std::erase_if(synced_names_, is_inside);
  std::copy_if(names_.begin(), names_.end(), std::inserter(synced_names_, synced_names_.end()), is_inside);
}

}  // namespace support
