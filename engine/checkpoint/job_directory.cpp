#include <millrace/engine/checkpoint/job_directory.hpp>

namespace millrace {

namespace {
/// Small segments travel inside the manifest, up to this many bytes in all, so that most jobs write one file.
constexpr size_t kInlineSegment = size_t{4} << 10;
constexpr size_t kInlineTotal = size_t{256} << 10;

std::string read_whole(FileSystem& files, const std::string& path) {
  const std::unique_ptr<InputFile> file = files.open(path);
  std::string bytes(file->info().size, '\0');
  bytes.resize(file->read_at(0, bytes));
  return bytes;
}

}  // namespace

JobDirectory::JobDirectory(std::shared_ptr<FileSystem> files, const std::string& path, SegmentStore& store)
    : files_(std::move(files)), folder_(path), path_(path + "/checkpoint"), store_(store) {
  files_->create_directory(folder_);
  lock_ = files_->try_lock(folder_ + "/lock");
  if (!lock_) {
    throw Error("another job is using " + folder_ + "; stop it, or give this one its own --jobName or --checkpointDir");
  }
}

JobDirectory::~JobDirectory() {
  for (const SegmentPlace& place : places_) SegmentStore::keep(*place.file);
}

void JobDirectory::refuse(const std::string& cause) const {
  throw Error("cannot resume from " + path_ + ": " + cause +
              ". --reset starts over, and another --jobName or --checkpointDir leaves it alone");
}

StateSignature JobDirectory::recall(FileSystem& files, const std::string& path) {
  try {
    if (files.info(path + "/checkpoint"))
      return decode_manifest(read_whole(files, path + "/checkpoint"), nullptr).learned;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a job that takes checkpoints reports it when it starts.
  }
  return {};
}

std::optional<Manifest> JobDirectory::read() {
  if (!files_->info(path_)) return std::nullopt;
  const std::string bytes = read_whole(*files_, path_);
  try {
    Manifest manifest = decode_manifest(bytes, &store_);
    written_ = encode_manifest(manifest, places_, Watermarks::only_final);
    // The run that renamed it into place may have died before that was durable, and we are about to commit its output.
    files_->sync_directory(folder_);
    return manifest;
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    refuse(error.what());
  }
}

void JobDirectory::write(const Manifest& manifest) {
  size_t inlined = 0;
  for (const SavedState* state : manifest.states()) {
    for (const SegmentPtr& segment : state->segments) {
      const bool is_small = !segment->place().file && segment->size() <= kInlineSegment;
      if (!is_small || (inlined += segment->size()) > kInlineTotal) store_.write_out(*segment);
    }
  }
  std::vector<SegmentPlace> places;
  Encoder gist = encode_manifest(manifest, places, Watermarks::only_final);
  if (gist.view() == written_.view()) return;
  places.clear();
  const Encoder bytes = encode_manifest(manifest, places);
  store_.sync();

  const std::string staged = path_ + ".new";
  files_->remove(staged);
  const std::unique_ptr<OutputFile> file = files_->append(staged);
  file->write(bytes.view());
  file->sync();
  places_.insert(places_.end(), places.begin(), places.end());
  files_->rename(staged, path_);
  files_->sync_directory(folder_);
  places_ = std::move(places);
  written_ = std::move(gist);
}

void JobDirectory::forget() {
  files_->remove(path_);
  files_->sync_directory(folder_);
  places_.clear();
  written_.clear();
}

}  // namespace millrace
