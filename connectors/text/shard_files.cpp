#include <millrace/connectors/filesystems/in_parallel.hpp>
#include <millrace/connectors/text/shard_files.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

// What is saved is three lists, each after its length. Numbers are varints and paths are sized.
//   open files    path, window, whether early, shard, length
//   sealed files  path, window, the pane's timing (0 early, 1 on time, 2 late), whether last, index, shard
//   stale files   path
// A window is its start and its end in milliseconds, each 8 bytes big-endian.

namespace millrace {
namespace {

/// An object cannot grow from one checkpoint to the next, so with checkpoints it waits in the job directory.
std::string staging_directory(const StageContext& context, FileSystem& files, const ShardNames& names) {
  const bool waits = context.is_checkpointed() && files.is_object_store(names.directory());
  return waits ? job_directory(context.options()) + "/output/" : names.directory();
}

/// What tells the output from the others that are staged in `directory`.
std::string identity_in(const std::string& directory, const ShardNames& names) {
  std::string identity = names.identity();
  if (directory == names.directory()) return identity;
  std::replace(identity.begin(), identity.end(), '/', '|');
  return directory + identity;
}

std::string name_of(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

}  // namespace

void save_window(const Window& window, Encoder& out) {
  for (const Timestamp time : {window.start, window.end}) out.big_endian64(static_cast<uint64_t>(time.millis()));
}

Window restore_window(Decoder& in) {
  const auto time = [&] { return Timestamp::from_millis(static_cast<int64_t>(in.big_endian64())); };
  return {.start = time(), .end = time()};
}

void check_place(FileSystem& files, const ShardNames& names, const std::string& path) {
  if (files.is_object_store(path)) return;
  if (path.size() - names.directory().size() > NAME_MAX) {
    throw IoError(fmt::format("cannot write {}: its name is too long", path));
  }
  if (const auto info = files.info(path); info && info->kind != FileInfo::Kind::regular) {
    throw IoError(fmt::format("cannot write {}: it is a {}", path,
                              info->kind == FileInfo::Kind::directory ? "directory" : "pipe or a device"));
  }
}

std::vector<std::string> find_stale_shards(FileSystem& files, const ShardNames& names, const PathSet& written) {
  std::set<std::optional<std::string_view>> stems;
  for (const std::string& path : written) stems.insert(names.stem_of(path));
  std::vector<std::string> stale;
  if (written.empty()) return stale;
  const std::string_view first = stems.begin()->value_or("");
  const std::string_view last = stems.rbegin()->value_or("");
  const std::string common(first.begin(), std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first);
  for (const DirectoryEntry& entry :
       files.list_starting(names.directory(), common.substr(directory_of(common).size()))) {
    const std::string path = names.directory() + entry.name;
    const std::optional<std::string_view> stem = names.stem_of(path);
    if (stem && stems.contains(stem) && !written.contains(path) && !entry.is_directory) stale.push_back(path);
  }
  return stale;
}

ShardFiles::ShardFiles(const StageContext& context, const WritePlan& plan, const ShardNames& names)
    : context_(context),
      files_(plan.options.files),
      names_(names),
      shards_(plan.options.shards),
      is_bounded_(plan.is_bounded),
      header_(plan.format.header),
      staging_directory_(staging_directory(context, *files_, names)),
      area_(*files_, identity_in(staging_directory_, names)),
      writer_(names.compression(), context.lanes()) {}

void ShardFiles::start() {
  files_->create_directory(staging_directory_);
  const Window any_window{Timestamp(), Timestamp()};
  for (size_t shard = 0; shard < shards_; ++shard) check_place(*files_, names_, names_.path(any_window, {}, shard));
  if (context_.is_checkpointed()) {
    std::set<std::string> in_use;
    for (const auto& [group, shards] : open_) {
      for (const auto& [number, shard] : shards) in_use.insert(shard.file->path());
    }
    const PipelineOptions& options = context_.options();
    area_.claim_for_job(*(options.file_system ? options.file_system : local_file_system()), job_directory(options),
                        in_use);
  } else {
    area_.claim_for_run();
  }
  if (!files_->is_object_store(names_.directory())) return make_file(area_.new_path(), Window::global(), 0)->write("");
  // The name is the same in every run, so that the next removes what a killed one has left.
  const File probe = make_file(staged_prefix(names_.identity()) + "probe.tmp", Window::global(), 0);
  probe->write("");
  probe->sync();
}

ShardFiles::File ShardFiles::make_file(std::string path, const Window& window, size_t shard) const {
  return std::make_shared<StagedFile>(*files_, std::move(path), names_.label(window, shard));
}

void ShardFiles::add(const Group& group, size_t shard, std::string_view bytes, Step& step) {
  Shard& target = open_[group][shard];
  if (!target.file) {
    target.file = make_file(area_.new_path(), group.window, shard);
    writer_.add(target, header_, step);
  }
  if (!bytes.empty()) writer_.add(target, bytes, step);
}

int64_t ShardFiles::seal(const Group& group, PaneInfo pane, Step& step) {
  flush(step);
  const std::map<size_t, Shard>& shards = open_.at(group);
  // An earlier run's files may hold records that this run will never see.
  const auto is_taken = [&](const auto& shard) {
    return files_->info(names_.path(group.window, pane, shard.first)).has_value();
  };
  while (std::any_of(shards.begin(), shards.end(), is_taken)) ++pane.index;
  for (const auto& [number, shard] : shards) {
    check_place(*files_, names_, names_.path(group.window, pane, number));
    sealed_.push_back({shard.file, group.window, pane, number});
  }
  open_.erase(group);
  return pane.index;
}

void ShardFiles::seal_all() {
  for (const auto& [group, shards] : open_) {
    for (const auto& [number, shard] : shards) {
      check_place(*files_, names_, names_.path(group.window, PaneInfo::only(), number));
      sealed_.push_back({shard.file, group.window, PaneInfo::only(), number});
    }
  }
  open_.clear();
  PathSet written;
  for (const Sealed& sealed : sealed_) written.insert(names_.path(sealed.window, sealed.pane, sealed.shard));
  stale_ = find_stale_shards(*files_, names_, written);
}

void ShardFiles::for_each_in(const std::string& directory, size_t count, FunctionRef<void(size_t)> action) const {
  if (files_->is_object_store(directory)) return in_parallel(count, action);
  for (size_t i = 0; i < count; ++i) action(i);
}

void ShardFiles::sync(const std::vector<File>& files) const {
  for (const File& file : files) file->start_sync();
  for_each_in(staging_directory_, files.size(), [&](size_t i) { files[i]->sync(); });
}

void ShardFiles::put_in_place(const std::vector<Sealed>& sealed, const std::vector<std::string>& stale) const {
  for_each_in(names_.directory(), sealed.size(), [&](size_t i) {
    auto [file, window, pane, shard] = sealed[i];
    if (is_bounded_) {
      file->publish(names_.path(window, pane, shard));
    } else {
      // Another job may have taken the name since it was chosen.
      while (!file->publish_if_free(names_.path(window, pane, shard))) ++pane.index;
    }
  });
  for_each_in(names_.directory(), stale.size(), [&](size_t i) { files_->remove(stale[i]); });
  files_->sync_directory(staging_directory_);
}

void ShardFiles::prepare() {
  if (context_.is_checkpointed()) return;
  std::vector<File> files;
  for (const Sealed& sealed : sealed_) files.emplace_back(sealed.file)->check_is_whole();
  sync(files);
}

void ShardFiles::commit() {
  if (!sealed_.empty()) put_in_place(sealed_, stale_);
}

void ShardFiles::save(Step& step, SavedState& state) {
  if (is_empty()) return;
  // This also ends each compressed file's member, so that the file is valid when cut back to its saved length.
  flush(step);
  Encoder& out = state.bytes;
  std::vector<File> changed;
  bool has_new_names = !sealed_.empty();

  size_t count = 0;
  for (const auto& [group, shards] : open_) count += shards.size();
  out.varint(count);
  for (auto& [group, shards] : open_) {
    for (auto& [number, shard] : shards) {
      const uint64_t size = shard.file->size();
      has_new_names |= !shard.saved_size;
      if (std::exchange(shard.saved_size, size) != size) changed.push_back(shard.file);
      out.sized(shard.file->path());
      save_window(group.window, out);
      for (const uint64_t value : {uint64_t{group.is_early}, uint64_t{number}, size}) out.varint(value);
    }
  }
  out.varint(sealed_.size());
  for (const auto& [file, window, pane, shard] : sealed_) {
    changed.push_back(file);
    out.sized(file->path());
    save_window(window, out);
    out.varint(static_cast<uint64_t>(pane.timing));
    for (const uint64_t value : {uint64_t{pane.is_last}, static_cast<uint64_t>(pane.index), uint64_t{shard}}) {
      out.varint(value);
    }
  }
  out.varint(stale_.size());
  for (const std::string& path : stale_) out.sized(path);

  for (const File& file : changed) {
    file->keep();
    file->check_is_whole();
  }
  state.before_durable = [this, has_new_names, changed = std::move(changed)] {
    sync(changed);
    if (has_new_names) files_->sync_directory(staging_directory_);
  };
  if (sealed_.empty()) return;
  state.after_durable = [this, sealed = std::exchange(sealed_, {}), stale = std::exchange(stale_, {})] {
    put_in_place(sealed, stale);
  };
}

void ShardFiles::restore(Decoder& in) {
  if (in.remaining() == 0) return;
  // The job directory may have been moved since.
  const auto read_path = [&] { return staging_directory_ + name_of(in.sized()); };
  for (uint64_t left = in.varint(); left > 0; --left) {
    const std::string path = read_path();
    const Group group{.window = restore_window(in), .is_early = in.varint() != 0};
    const size_t number = in.varint();
    const uint64_t size = in.varint();
    Shard& shard = open_[group][number];
    shard.file = make_file(path, group.window, number);
    shard.file->resume_at(size);
    shard.saved_size = size;
  }

  const uint64_t count = in.varint();
  std::vector<Sealed> sealed;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string path = read_path();
    const Window window = restore_window(in);
    const PaneInfo pane{.timing = static_cast<PaneInfo::Timing>(in.varint()),
                        .is_last = in.varint() != 0,
                        .index = static_cast<int64_t>(in.varint())};
    const size_t shard = in.varint();
    // If it is gone it has been renamed. Its new name proves nothing: users move files away, and other jobs write here.
    if (!files_->info(path)) continue;
    sealed.push_back({make_file(path, window, shard), window, pane, shard});
    sealed.back().file->keep();
  }
  std::vector<std::string> stale(in.varint());
  for (std::string& path : stale) path = in.sized();
  if (count == 0) return;
  // Also when all were renamed: that may not be durable yet, and the next checkpoint forgets them.
  files_->create_directory(staging_directory_);
  put_in_place(sealed, stale);
}

}  // namespace millrace
