#include <millrace/connectors/text/spool.hpp>
#include <millrace/engine/base/random_name.hpp>

namespace millrace {

Spool::Spool() : next_id_(std::stoull(random_name(16), nullptr, 16)) {}

void Spool::add(Encoder records, SegmentStore& disk) {
  auto segment = std::make_shared<const Segment>(std::move(records));
  if (released().bytes + held().bytes > kBytesInMemory) disk.write_out(*segment);
  const std::lock_guard lock(mutex_);
  held_bytes_ += segment->size();
  blocks_.push_back({next_id_++, std::move(segment)});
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
  drop_until(end);
}

void Spool::drop_until(uint64_t end) {
  for (; begin_ < end; ++begin_) {
    --released_.blocks;
    released_.bytes -= blocks_.front().records->size();
    marker_ = blocks_.front().id;
    blocks_.pop_front();
  }
}

std::optional<uint64_t> Spool::position_of_released(uint64_t id) const {
  for (size_t index = 0; index < released_.blocks; ++index) {
    if (blocks_[index].id == id) return begin_ + index;
  }
  return std::nullopt;
}

void Spool::remove_through(uint64_t marker) {
  const std::lock_guard lock(mutex_);
  if (const auto position = position_of_released(marker)) drop_until(*position + 1);
  if (!marker_) marker_ = marker;
}

std::optional<uint64_t> Spool::marker() const {
  const std::lock_guard lock(mutex_);
  return marker_;
}

bool Spool::agrees_with(uint64_t marker) const {
  const std::lock_guard lock(mutex_);
  return marker == 0 || marker == marker_.value_or(marker) || position_of_released(marker);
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

Decoder Spool::restore(const SavedState& state) {
  const std::lock_guard lock(mutex_);
  Decoder in(state.bytes.view());
  for (const SegmentPtr& records : state.segments) {
    blocks_.push_back({in.big_endian64(), records});
    ++released_.blocks;
    released_.bytes += records->size();
  }
  return in;
}

}  // namespace millrace
