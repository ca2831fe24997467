#pragma once

#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/engine/coders/bytes.hpp>

#include <memory>
#include <string>
#include <vector>

namespace millrace::tail {

/// The first and the last bytes of a file's first `end`, after decompression.
struct Sample {
  static constexpr size_t kSize = 1024;

  std::string head;
  std::string tail;
  uint64_t end = 0;

  /// Takes in what `bytes`, which are at `offset`, have past `end`.
  void extend(uint64_t offset, std::string_view bytes);
  bool operator==(const Sample&) const = default;
};

/// Stands for a Sample where its bytes are too many, or too private, to keep. It holds for a file that has grown since,
/// and for a copy of it, compressed or not.
class Fingerprint {
 public:
  explicit Fingerprint(const Sample& sample);
  explicit Fingerprint(Decoder& in);
  void save(Encoder& out) const;

  uint64_t end() const { return end_; }
  /// False if the two cannot be of one file at two times.
  bool starts_like(const Fingerprint& other) const;
  bool operator==(const Fingerprint&) const = default;

 private:
  uint64_t end_;
  uint64_t hash_;
  /// The hashes of the first 1, 2, 4, ... bytes.
  std::vector<uint32_t> starts_;
};

/// The bytes of a file that may grow, decompressed. It never ends, and runs dry instead. It gives no byte of a plain
/// file that has been truncated or overwritten meanwhile. Used by one thread at a time.
class Content final : public ByteStream {
 public:
  /// Throws IoError for a compression that cannot be read, as do the other functions for corrupt data.
  Content(std::shared_ptr<InputFile> file, const std::string& path);

  std::optional<size_t> read(std::span<char> into) override;
  /// Goes on to `offset`, or to the end if that comes first, and returns where it is.
  uint64_t skip_to(uint64_t offset);
  /// At the start: goes past the NUL bytes with which the file begins.
  uint64_t skip_hole();
  /// The bytes of the file from this offset on count as not there.
  void stop_at(uint64_t size) { limit_ = size; }

  /// Of as much as has been read or skipped.
  const Sample& sample() const { return sample_; }
  bool is_compressed() const { return decompressor_ != nullptr; }
  /// Whether a read or a skip has found that the file no longer holds the sample.
  bool has_changed() const { return has_changed_; }
  /// Looks, for a plain file. Ask after reading: one that was cut and has grown again has the size, but other bytes.
  bool still_holds_sample();
  /// When dry: whether it is so in the middle of compressed data.
  bool is_cut_short() const;

 private:
  class Raw;

  std::shared_ptr<InputFile> file_;
  std::unique_ptr<ByteStream> decompressed_;
  Conversion* decompressor_ = nullptr;
  /// Decompressed by skip_hole(), and not yet read.
  std::string ahead_;
  Sample sample_;
  uint64_t position_ = 0;
  uint64_t limit_ = UINT64_MAX;
  bool has_changed_ = false;
};

/// The sample of a file up to `end`, or of all of it if it is shorter.
Sample sample_of(const std::shared_ptr<InputFile>& file, const std::string& path, uint64_t end);
/// The same for a file that is known not to be compressed. Thread-safe.
Sample plain_sample_of(const InputFile& file, uint64_t end);

}  // namespace millrace::tail
