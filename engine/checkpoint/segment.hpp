#pragma once

#include <millrace/engine/coders/bytes.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace millrace {

class FileSystem;
class OutputFile;
class SegmentFile;

/// Where a segment's bytes lie on disk.
struct SegmentPlace {
  std::shared_ptr<SegmentFile> file;
  uint64_t offset = 0;
  uint64_t checksum = 0;
};

/// Bytes of saved state that never change. They are in memory until a SegmentStore writes them out, and take room on
/// disk for as long as anything holds them. A checkpoint that holds a segment of the one before does not write it
/// again. Any thread may use it.
class Segment {
 public:
  explicit Segment(Encoder bytes);
  Segment(SegmentPlace place, size_t size);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  size_t size() const { return size_; }
  /// Throws Error, naming the file, if what is on disk is not what was written.
  std::shared_ptr<const Encoder> read() const;
  /// Its file is null while it is in memory.
  SegmentPlace place() const;

 private:
  friend class SegmentStore;
  void move_to(SegmentPlace place) const;

  size_t size_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Encoder> bytes_;
  mutable SegmentPlace place_;
};

using SegmentPtr = std::shared_ptr<const Segment>;

/// The files PREFIX1, PREFIX2, ... in which a job's segments lie. A file is removed when its last segment goes. Any
/// thread may call it.
class SegmentStore {
 public:
  /// Files that last only as long as the process lose their names at once, so that no crash can leave them behind.
  enum class Lifetime : uint8_t { durable, process };
  SegmentStore(std::shared_ptr<FileSystem> files, std::string prefix, Lifetime lifetime = Lifetime::durable);
  ~SegmentStore();

  /// Moves a segment from memory to disk, or out of a file that is mostly unused. It is durable after sync().
  void write_out(const Segment& segment);
  void sync();

  /// A segment that an earlier run wrote.
  SegmentPtr adopt(uint64_t file_number, uint64_t offset, size_t size, uint64_t checksum);
  /// Removes the files that hold no adopted segment. Call it before the first write_out().
  void remove_unused_files();

  static uint64_t number_of(const SegmentFile& file);
  /// The file outlives its segments, and this process.
  static void keep(SegmentFile& file);

 private:
  void open_file();
  void close_file();

  std::shared_ptr<FileSystem> files_;
  std::string prefix_;
  Lifetime lifetime_;
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<SegmentFile>> adopted_;
  uint64_t next_number_ = 1;
  std::shared_ptr<SegmentFile> open_file_;
  std::unique_ptr<OutputFile> output_;
  /// All files, if they have no names.
  std::vector<std::weak_ptr<SegmentFile>> unsynced_;
};

}  // namespace millrace
