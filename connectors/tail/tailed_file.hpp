#pragma once

#include <millrace/connectors/tail/content.hpp>
#include <millrace/connectors/text/chunk_emitter.hpp>
#include <millrace/connectors/text/range_reader.hpp>

#include <deque>

namespace millrace::tail {

/// One generation of a log: some content, the file that holds it now, and how far it has been read. The content keeps
/// its TailedFile through renaming, copying and compression. Used by one thread at a time, except for emit().
class TailedFile {
 public:
  /// Where the content is.
  struct Place {
    std::string path;
    /// As it was when the file last proved to hold the fingerprint.
    FileInfo info;
  };
  enum class Status : uint8_t {
    reading,
    /// Rotated, read to its end and closed. It is read again if it grows.
    retired,
    /// Never to be read. It is known only so that it is not taken for new under another name.
    ignored,
    /// Has nothing that another file of its log lacks. It is not read, and is looked at anew if it changes.
    copy,
  };

  /// Records that have been claimed, with all that a lane needs to emit them while others go on with the file.
  class Claim {
   public:
    void emit(Turn& turn);

   private:
    friend class TailedFile;
    bool load(Encoder& buffer);

    const ReadPlan* plan_ = nullptr;
    std::string name_;
    std::shared_ptr<const FileDecoder> decoder_;
    std::shared_ptr<const Framing> framing_;
    std::shared_ptr<InputFile> file_;
    std::shared_ptr<const RangeReader> lines_;
    Chunk chunk_;
    /// If set, the chunk is still to be read: it ends where this does, in the file at `path_` or in a copy of it.
    std::optional<Sample> unread_;
    std::string path_;
  };

  /// `name` is what its records give as their file.
  TailedFile(const ReadPlan& plan, std::string name, Place place, Fingerprint fingerprint);
  TailedFile(const ReadPlan& plan, Decoder& in);
  void save(Encoder& out) const;
  /// Whether save() now speaks of bytes that it did not at the last call.
  bool take_unsynced();

  /// The next records, which may be none, in `buffer`. Nothing if it is dry, or has become suspect.
  std::optional<Claim> read(Encoder& buffer);
  /// When dry: gives up waiting for the rest of the last record. That then has its whole lines, or with `all` also the
  /// start of a line.
  std::optional<Claim> flush(Encoder& buffer, bool all);
  bool can_flush(bool all) const { return flushable(all) > 0; }
  /// Before the first read: leaves out the records that it has now.
  void skip_records();
  /// Reads no more than it has now.
  void drain();
  void retire();

  /// Takes a descriptor that is known to be of its file.
  void hold(std::shared_ptr<InputFile> file) { file_ = std::move(file); }
  /// Null if it is closed. The next read opens it.
  const std::shared_ptr<InputFile>& file() const { return file_; }
  void close();
  /// Goes on at the same offset in another file.
  void move_to(Place other, Fingerprint fingerprint);

  Fingerprint fingerprint() const;
  uint64_t position() const { return position_; }
  uint64_t bytes_read() const { return position_ + flushable(true); }
  bool is_unpacking() const { return content_ != nullptr && content_->is_compressed(); }
  bool is_cut_short() const { return content_ != nullptr && content_->is_cut_short(); }

  Place place;
  Status status = Status::reading;
  /// The file at its place may not be the right one. It is not read until a scan has settled that.
  bool is_suspect = false;
  /// It has no path that is known, and lives on through its descriptor.
  bool is_detached = false;
  /// The content is nowhere. What is left is what flush() has.
  bool is_gone = false;
  /// Since when it has been at its end, and where that is.
  std::optional<SteadyTime> dry_since;
  uint64_t dry_at = 0;

 private:
  bool open();
  void start_at(uint64_t offset);
  std::optional<Chunk> next_chunk(Encoder& buffer);
  std::optional<Claim> claim_range();
  std::optional<uint64_t> last_record_start(uint64_t begin, uint64_t end) const;
  Claim claim(Chunk chunk);
  Claim claim_as_is(const Chunk& chunk) const;
  size_t flushable(bool all) const;
  bool can_seek() const { return !content_->is_compressed() && plan_.options.encoding.empty(); }

  const ReadPlan& plan_;
  std::string name_;
  Fingerprint fingerprint_;
  /// Every record before this offset, which counts decompressed bytes of UTF-8, has been claimed.
  uint64_t position_ = 0;
  /// The position is inside a record that is too long.
  bool is_inside_record_ = false;
  uint64_t limit_ = UINT64_MAX;
  /// The end of the fingerprint at the last take_unsynced() in this place.
  uint64_t synced_ = 0;

  std::shared_ptr<FileDecoder> decoder_;
  std::shared_ptr<const Framing> framing_;
  bool in_header_ = true;

  std::shared_ptr<InputFile> file_;
  std::shared_ptr<const RangeReader> lines_;
  /// The content, or a conversion that owns it.
  std::unique_ptr<ByteStream> bytes_;
  Content* content_ = nullptr;
  std::unique_ptr<ChunkStream> chunks_;
};

/// A path that files take one after another, with those of them that still exist.
struct Log {
  std::string name;
  /// What the name last led to, if it is a link.
  std::string target;
  SplitId part = kNoSplit;
  /// Oldest first.
  std::deque<std::shared_ptr<TailedFile>> files;
  /// Whether a file of its own, be it empty, has the name.
  bool is_named = false;

  bool is_queued = false;
  std::optional<SteadyTime> quiet_since;
  std::optional<SteadyTime> alarm;

  bool is_live(const TailedFile& file) const { return !file.is_detached && file.place.path == name; }
};

/// Adds to one of the counters that docs/tail.md lists.
void count(const char* counter, uint64_t amount = 1);

}  // namespace millrace::tail
