#pragma once

#include <millrace/connectors/filesystems/staged_file.hpp>
#include <millrace/connectors/filesystems/staging_area.hpp>
#include <millrace/connectors/text/block_writer.hpp>
#include <millrace/connectors/text/shard_names.hpp>
#include <millrace/connectors/text/sink_stages.hpp>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace millrace {

/// The files of one sink on their way into place. A file is open while records go into it, then sealed, which gives it
/// its name, then committed: by the next checkpoint once that is durable, or without checkpoints when the job ends.
/// The sink decides what goes where and when to seal. Only the driver's thread calls it.
class ShardFiles {
 public:
  /// The shards that are open together and are sealed together. A window's early results have a group of their own.
  struct Group {
    Window window;
    bool is_early = false;

    auto operator<=>(const Group&) const = default;
  };

  /// `names` outlives it.
  ShardFiles(const StageContext& context, const WritePlan& plan, const ShardNames& names);

  /// Makes the directory, finds out whether it can be written, and removes what dead runs have left in it.
  void start();

  /// Opens the file, with the header, if it is not open.
  void add(const Group& group, size_t shard, std::string_view bytes, Step& step);
  /// Writes all that has been added.
  void flush(Step& step) { writer_.flush(step); }
  bool is_open(const Group& group) const { return open_.contains(group); }
  bool is_empty() const { return open_.empty() && sealed_.empty(); }

  /// For endless input, whose files replace nothing. Returns the first index from the pane's own on whose names are
  /// free, which it has used.
  int64_t seal(const Group& group, PaneInfo pane, Step& step);
  /// For finite input, after flush(). These files replace what an earlier run wrote for the same windows.
  void seal_all();

  /// Without checkpoints: makes the sealed files durable, and then puts them in place.
  void prepare();
  void commit();

  /// Appends to the state's bytes, unless is_empty(), and sets its functions.
  void save(Step& step, SavedState& state);
  /// Repeats the commit, and cuts open files back to what the checkpoint covers.
  void restore(Decoder& in);

 private:
  using File = std::shared_ptr<StagedFile>;

  struct Shard final : BlockWriter::Target {
    void write(std::string_view bytes) override { file->write(bytes); }

    File file;
    std::optional<uint64_t> saved_size;
  };

  struct Sealed {
    File file;
    Window window;
    PaneInfo pane;
    size_t shard;
  };

  File make_file(std::string path, const Window& window, size_t shard) const;
  /// These three may run on the checkpoint's thread. The first works on several files at once if they are in a bucket.
  void for_each_in(const std::string& directory, size_t count, FunctionRef<void(size_t)> action) const;
  void sync(const std::vector<File>& files) const;
  void put_in_place(const std::vector<Sealed>& sealed, const std::vector<std::string>& stale) const;

  StageContext context_;
  std::shared_ptr<FileSystem> files_;
  const ShardNames& names_;
  size_t shards_;
  bool is_bounded_;
  std::string header_;
  /// The output's own directory, unless that is in a bucket and the job takes checkpoints.
  std::string staging_directory_;
  StagingArea area_;
  BlockWriter writer_;
  std::map<Group, std::map<size_t, Shard>> open_;
  std::vector<Sealed> sealed_;
  /// An earlier run's files, which go when the sealed ones are in place.
  std::vector<std::string> stale_;
};

/// Finds out early what would make a rename to `path` fail, or do harm.
void check_place(FileSystem& files, const ShardNames& names, const std::string& path);

using PathSet = std::set<std::string>;
/// The files that an earlier run wrote for the same windows as `written`, and that these do not replace.
std::vector<std::string> find_stale_shards(FileSystem& files, const ShardNames& names, const PathSet& written);

void save_window(const Window& window, Encoder& out);
Window restore_window(Decoder& in);

}  // namespace millrace
