#include <millrace/connectors/text/spool.hpp>
#include <millrace/engine/base/random_name.hpp>

#include <algorithm>

namespace millrace {

Spool::Spool() : next_id_(std::stoull(random_name(16), nullptr, 16)) {}

void Spool::add(SegmentPtr records) {
  const std::lock_guard lock(mutex_);
  held_bytes_ += records->size();
  blocks_.push_back({next_id_++, std::move(records)});
}

void Spool::release(uint64_t end) {
  const std::lock_guard lock(mutex_);
  while (begin_ + released_.blocks < end) {
    const size_t size = blocks_[released_.blocks++].records->size();
    released_.bytes += size;
    held_bytes_ -= size;
  }
}

void Spool::remove(uint64_t end) {
  const std::lock_guard lock(mutex_);
  for (; begin_ < end; ++begin_) {
    --released_.blocks;
    released_.bytes -= blocks_.front().records->size();
    blocks_.pop_front();
  }
}

void Spool::remove_through(uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto found = std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& block) { return block.id == id; });
  const uint64_t end = found == blocks_.end() ? 0 : begin_ + (found - blocks_.begin()) + 1;
  lock.unlock();
  remove(end);
}

uint64_t Spool::begin() const {
  const std::lock_guard lock(mutex_);
  return begin_;
}

uint64_t Spool::end() const {
  const std::lock_guard lock(mutex_);
  return begin_ + blocks_.size();
}

std::optional<Spool::Block> Spool::at(uint64_t position) const {
  const std::lock_guard lock(mutex_);
  return position - begin_ < released_.blocks ? std::optional(blocks_[position - begin_]) : std::nullopt;
}

Spool::Load Spool::released() const {
  const std::lock_guard lock(mutex_);
  return released_;
}

Spool::Load Spool::held() const {
  const std::lock_guard lock(mutex_);
  return {blocks_.size() - released_.blocks, held_bytes_};
}

void Spool::save(SavedState& state) const {
  const std::lock_guard lock(mutex_);
  for (const Block& block : blocks_) {
    state.bytes.big_endian64(block.id);
    state.segments.push_back(block.records);
  }
}

void Spool::restore(const SavedState& state) {
  const std::lock_guard lock(mutex_);
  Decoder in(state.bytes.view());
  for (const SegmentPtr& records : state.segments) {
    blocks_.push_back({in.big_endian64(), records});
    ++released_.blocks;
    released_.bytes += records->size();
  }
}

}  // namespace millrace
