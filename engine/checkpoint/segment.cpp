#include <millrace/engine/checkpoint/segment.hpp>
#include <millrace/engine/files/file_system.hpp>

#include <xxhash.h>

#include <atomic>
#include <utility>

namespace millrace {

namespace {

constexpr uint64_t kFileSize = uint64_t{64} << 20;

uint64_t checksum_of(const Encoder& bytes) { return XXH3_64bits(bytes.view().data(), bytes.size()); }

}  // namespace

class SegmentFile {
 public:
  SegmentFile(std::shared_ptr<FileSystem> file_system, const std::string& prefix, uint64_t file_number)
      : files(std::move(file_system)), path(prefix + std::to_string(file_number)), number(file_number) {}
  SegmentFile(const SegmentFile&) = delete;
  SegmentFile& operator=(const SegmentFile&) = delete;
  ~SegmentFile() {
    try {
      if (!kept && !nameless) files->remove(path);
    } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): the next run removes it.
    }
  }

  const std::shared_ptr<FileSystem> files;
  const std::string path;
  const uint64_t number;
  std::atomic<uint64_t> size = 0;
  std::atomic<uint64_t> used = 0;
  std::atomic<bool> kept = false;
  std::atomic<bool> is_open = false;
  /// The only way to a file that has been removed.
  std::unique_ptr<InputFile> nameless;
};

Segment::Segment(Encoder bytes) : size_(bytes.size()), bytes_(std::make_shared<const Encoder>(std::move(bytes))) {}

Segment::Segment(SegmentPlace place, size_t size) : size_(size) { move_to(std::move(place)); }

Segment::~Segment() {
  if (place_.file) place_.file->used -= size_;
}

void Segment::move_to(SegmentPlace place) const {
  const std::lock_guard lock(mutex_);
  if (place_.file) place_.file->used -= size_;
  place_ = std::move(place);
  place_.file->used += size_;
  bytes_.reset();
}

SegmentPlace Segment::place() const {
  const std::lock_guard lock(mutex_);
  return place_;
}

std::shared_ptr<const Encoder> Segment::read() const {
  std::unique_lock lock(mutex_);
  if (bytes_) return bytes_;
  const SegmentPlace place = place_;
  lock.unlock();
  auto bytes = std::make_shared<Encoder>();
  const SegmentFile& file = *place.file;
  const std::unique_ptr<InputFile> named = file.nameless ? nullptr : file.files->open(file.path);
  const size_t count = (named ? named : file.nameless)->read_at(place.offset, {bytes->extend(size_), size_});
  if (count != size_ || checksum_of(*bytes) != place.checksum) {
    throw Error(place.file->path + " is damaged at byte " + std::to_string(place.offset));
  }
  return bytes;
}

SegmentStore::SegmentStore(std::shared_ptr<FileSystem> files, std::string prefix, Lifetime lifetime)
    : files_(std::move(files)), prefix_(std::move(prefix)), lifetime_(lifetime) {}
SegmentStore::~SegmentStore() = default;

uint64_t SegmentStore::number_of(const SegmentFile& file) { return file.number; }
void SegmentStore::keep(SegmentFile& file) { file.kept = true; }

void SegmentStore::write_out(const Segment& segment) {
  const SegmentPlace old = segment.place();
  if (old.file && (4 * old.file->used >= old.file->size || old.file->is_open)) return;
  const std::shared_ptr<const Encoder> bytes = segment.read();
  const uint64_t checksum = checksum_of(*bytes);

  const std::lock_guard lock(mutex_);
  if (!open_file_) open_file();
  try {
    output_->write(bytes->view());
  } catch (...) {
    close_file();  // Its size is no longer known.
    throw;
  }
  segment.move_to({open_file_, open_file_->size.fetch_add(segment.size()), checksum});
  // Each nameless file takes a descriptor, so the more there are, the larger they get.
  if (open_file_->size >= kFileSize * (open_file_->nameless ? 1 + (unsynced_.size() / 4) : 1)) close_file();
}

void SegmentStore::open_file() {
  files_->create_directory(directory_of(prefix_));
  auto file = std::make_shared<SegmentFile>(files_, prefix_, next_number_++);
  output_ = files_->append(file->path);
  if (lifetime_ == Lifetime::process) {
    std::unique_ptr<InputFile> input = files_->open(file->path);
    files_->remove(file->path);
    file->nameless = std::move(input);
  }
  std::erase_if(unsynced_, [](const auto& other) { return other.expired(); });
  unsynced_.push_back(file);
  file->is_open = true;
  open_file_ = std::move(file);
}

void SegmentStore::close_file() {
  output_.reset();
  if (open_file_) open_file_->is_open = false;
  open_file_.reset();
}

void SegmentStore::sync() {
  std::unique_lock lock(mutex_);
  close_file();
  const std::vector<std::weak_ptr<SegmentFile>> unsynced = std::exchange(unsynced_, {});
  lock.unlock();
  for (const auto& weak : unsynced) {
    if (const auto file = weak.lock()) files_->append(file->path)->sync();
  }
  if (!unsynced.empty()) files_->sync_directory(directory_of(prefix_));
}

SegmentPtr SegmentStore::adopt(uint64_t file_number, uint64_t offset, size_t size, uint64_t checksum) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<SegmentFile> file = adopted_[file_number].lock();
  if (!file) {
    adopted_[file_number] = file = std::make_shared<SegmentFile>(files_, prefix_, file_number);
    file->kept = true;  // Until the whole checkpoint has been accepted.
    const std::optional<FileInfo> info = files_->info(file->path);
    if (!info) throw Error(file->path + " is missing");
    file->size = info->size;
    next_number_ = std::max(next_number_, file_number + 1);
  }
  if (offset + size > file->size) throw Error(file->path + " is cut short");
  return std::make_shared<const Segment>(SegmentPlace{file, offset, checksum}, size);
}

void SegmentStore::remove_unused_files() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::shared_ptr<SegmentFile>> used;
  for (const auto& [number, weak] : std::exchange(adopted_, {})) {
    if (const auto file = weak.lock()) used.emplace(file->path, file);
  }
  const std::string directory = directory_of(prefix_);
  for (const DirectoryEntry& entry : files_->list(directory)) {
    const std::string path = directory + entry.name;
    const bool is_ours = path.starts_with(prefix_) && path.size() > prefix_.size() &&
                         path.find_first_not_of("0123456789", prefix_.size()) == std::string::npos;
    if (is_ours && !used.contains(path)) files_->remove(path);
  }
  for (const auto& [path, file] : used) file->kept = false;
}

}  // namespace millrace
