#include <millrace/connectors/tail/content.hpp>

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

namespace millrace::tail {
namespace {

constexpr size_t kBlock = size_t{64} << 10;

std::string bytes_at(const InputFile& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(file.read_at(offset, bytes));
  return bytes;
}

}  // namespace

void Sample::extend(uint64_t offset, std::string_view bytes) {
  if (offset + bytes.size() <= end) return;
  bytes.remove_prefix(end - offset);
  head += bytes.substr(0, kSize - head.size());
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), kSize));
  tail.erase(0, tail.size() - std::min(tail.size(), kSize));
  end += bytes.size();
}

Fingerprint::Fingerprint(const Sample& sample)
    : end_(sample.end),
      hash_(XXH3_64bits_withSeed(sample.tail.data(), sample.tail.size(),
                                 XXH3_64bits(sample.head.data(), sample.head.size()))) {
  for (size_t size = 1; size <= sample.head.size(); size *= 2) {
    starts_.push_back(static_cast<uint32_t>(XXH3_64bits(sample.head.data(), size)));
  }
}

Fingerprint::Fingerprint(Decoder& in) : end_(in.varint()), hash_(in.big_endian64()), starts_(in.byte()) {
  for (uint32_t& start : starts_) start = in.big_endian32();
}

void Fingerprint::save(Encoder& out) const {
  out.varint(end_);
  out.big_endian64(hash_);
  out.byte(static_cast<uint8_t>(starts_.size()));
  for (const uint32_t start : starts_) out.big_endian32(start);
}

bool Fingerprint::starts_like(const Fingerprint& other) const {
  const size_t common = std::min(starts_.size(), other.starts_.size());
  return common > 0 && starts_[common - 1] == other.starts_[common - 1];
}

/// The bytes of a compressed file.
class Content::Raw final : public ByteStream {
 public:
  explicit Raw(const Content& content) : content_(content) {}

  std::optional<size_t> read(std::span<char> into) override {
    const size_t count = offset_ < content_.limit_ ? content_.file_->read_at(offset_, into) : 0;
    offset_ += count;
    return count > 0 ? std::optional(count) : std::nullopt;
  }

 private:
  const Content& content_;
  uint64_t offset_ = 0;
};

Content::Content(std::shared_ptr<InputFile> file, const std::string& path) : file_(std::move(file)) {
  const std::optional<Compression> compression = detect_compression(bytes_at(*file_, 0, kMagicSize), path);
  // Until a few more bytes tell what it is, it counts as empty.
  if (!compression) limit_ = 0;
  if (!compression || compression == Compression::none) return;
  std::unique_ptr<Conversion> conversion = decompressor(*compression);
  decompressor_ = conversion.get();
  decompressed_ = convert(std::make_unique<Raw>(*this), std::move(conversion), path);
}

std::optional<size_t> Content::read(std::span<char> into) {
  size_t count = 0;
  if (!ahead_.empty()) {
    count = ahead_.copy(into.data(), into.size());
    ahead_.erase(0, count);
  } else if (decompressed_) {
    count = decompressed_->read(into).value_or(0);
  } else {
    count =
        file_->read_at(position_, into.first(std::min<uint64_t>(into.size(), limit_ - std::min(limit_, position_))));
    if (!still_holds_sample()) return std::nullopt;
  }
  sample_.extend(position_, {into.data(), count});
  position_ += count;
  return count > 0 ? std::optional(count) : std::nullopt;
}

uint64_t Content::skip_to(uint64_t offset) {
  if (decompressed_) {
    std::string block(kBlock, '\0');
    while (position_ < offset && read(std::span(block).first(std::min<uint64_t>(kBlock, offset - position_)))) {
    }
    return position_;
  }
  if (offset > sample_.end) {
    Sample longer = plain_sample_of(*file_, std::max(sample_.end, std::min({offset, limit_, file_->info().size})));
    if (!still_holds_sample()) return position_;
    has_changed_ = longer.tail.size() < std::min<uint64_t>(longer.end, Sample::kSize);
    if (has_changed_) return position_;
    sample_ = std::move(longer);
  }
  return position_ = std::min(offset, sample_.end);
}

uint64_t Content::skip_hole() {
  std::string block(Sample::kSize, '\0');
  while (const std::optional<size_t> count = read(block)) {
    const size_t first = std::string_view(block).substr(0, *count).find_first_not_of('\0');
    if (first != std::string::npos) {
      if (decompressed_) ahead_ = block.substr(first, *count - first);
      position_ -= *count - first;
      break;
    }
    block.resize(kBlock);
    if (decompressed_) continue;
    const off_t data = ::lseek(file_->descriptor(), static_cast<off_t>(position_), SEEK_DATA);
    if (data > 0) skip_to(static_cast<uint64_t>(data));
  }
  return position_;
}

bool Content::is_cut_short() const {
  try {
    if (decompressor_ != nullptr) decompressor_->finish({});
    return false;
  } catch (const Error&) {
    return true;
  }
}

bool Content::still_holds_sample() {
  has_changed_ = has_changed_ || plain_sample_of(*file_, sample_.end) != sample_;
  return !has_changed_;
}

Sample sample_of(const std::shared_ptr<InputFile>& file, const std::string& path, uint64_t end) {
  Content content(file, path);
  content.skip_to(end);
  return content.sample();
}

Sample plain_sample_of(const InputFile& file, uint64_t end) {
  const size_t size = std::min<uint64_t>(end, Sample::kSize);
  return {bytes_at(file, 0, size), bytes_at(file, end - size, size), end};
}

}  // namespace millrace::tail
