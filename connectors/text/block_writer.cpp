#include <millrace/connectors/text/block_writer.hpp>

#include <utility>

namespace millrace {
namespace {

/// What bzip2 sorts at once; gzip and zstd gain little from more.
constexpr size_t kBlockSize = 890'000;
/// Uncompressed bytes of this size are worth a write of their own.
constexpr size_t kDirectSize = size_t{32} << 10;
constexpr size_t kMaxGathered = size_t{32} << 20;
constexpr size_t kBlocksPerLane = 4;

}  // namespace

void BlockWriter::add(Target& target, std::string_view bytes, Step& step) {
  if (compression_ == Compression::none && bytes.size() >= kDirectSize) {
    if (!target.gathered_.empty()) seal(target, step);
    target.write(bytes);
    return;
  }
  if (!std::exchange(target.is_listed_, true)) listed_.push_back(&target);
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kBlockSize - target.gathered_.size());
    target.gathered_ += part;
    gathered_ += part.size();
    bytes.remove_prefix(part.size());
    if (target.gathered_.size() == kBlockSize) seal(target, step);
  }
  if (gathered_ > kMaxGathered) flush(step);
}

void BlockWriter::flush(Step& step) {
  for (Target* target : std::exchange(listed_, {})) {
    target->is_listed_ = false;
    if (!target->gathered_.empty() || !target->has_blocks_) seal(*target, step);
  }
  write_sealed(step);
}

void BlockWriter::seal(Target& target, Step& step) {
  gathered_ -= target.gathered_.size();
  target.has_blocks_ = true;
  sealed_.push_back({&target, std::exchange(target.gathered_, {})});
  if (compression_ == Compression::none || sealed_.size() >= kBlocksPerLane * lanes_) write_sealed(step);
}

void BlockWriter::write_sealed(Step& step) {
  if (compression_ != Compression::none) {
    step.for_each(sealed_.size(), sealed_.size() > 1, [&](NodeContext& /*context*/, size_t i) {
      compress_member(compression_, std::exchange(sealed_[i].bytes, {}), sealed_[i].bytes);
    });
  }
  for (const Block& block : sealed_) block.target->write(block.bytes);
  sealed_.clear();
}

}  // namespace millrace
