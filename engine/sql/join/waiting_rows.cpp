#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/sql/join/waiting_rows.hpp>

#include <algorithm>
#include <mutex>

namespace millrace::sql {

void WaitingRows::add(const Batch& batch, NodeContext& context) {
  OfLane& lane = lanes_[context.lane().index];
  const size_t before = lane.open.size();
  encode_elements(stage_.input_type(), batch, lane.open);
  lane.earliest = std::min(lane.earliest, context.watermark());
  context.add_backlog(lane.open.size() - before);
  if (lane.open.size() >= stage_.job().memory.page_size()) end_task(context);
}

void WaitingRows::end_task(NodeContext& context) {
  OfLane& lane = lanes_[context.lane().index];
  if (lane.open.size() == 0) return;
  const auto batches = std::make_shared<const Segment>(std::exchange(lane.open, {}));
  if (stage_.job().memory.is_short()) stage_.segments().write_out(*batches);
  lane.chunks.push_back(
      {context.lane().ticket, context.lane().split, std::exchange(lane.earliest, Timestamp::max()), batches});
}

void WaitingRows::collect() {
  const auto known = static_cast<ptrdiff_t>(chunks_.size());
  for (OfLane& lane : lanes_) {
    std::move(lane.chunks.begin(), lane.chunks.end(), std::back_inserter(chunks_));
    lane.chunks.clear();
  }
  std::stable_sort(chunks_.begin() + known, chunks_.end(), [](auto& a, auto& b) { return a.ticket < b.ticket; });
}

Timestamp WaitingRows::hold() const {
  Timestamp earliest = Timestamp::max();
  for (const Chunk& chunk : chunks_) earliest = std::min(earliest, chunk.earliest);
  return earliest;
}

void WaitingRows::list_splits(std::vector<SplitStatus>& splits) const {
  SplitId last = kNoSplit;
  for (const Chunk& chunk : chunks_) {
    if (chunk.split != kNoSplit && chunk.split != last) splits.emplace_back(last = chunk.split);
  }
}

void WaitingRows::release(Step& step, FunctionRef<void(NodeContext&, const Batch&)> take) {
  std::mutex mutex;
  step.on_lanes(chunks_.size() > 1, [&](NodeContext& context) {
    std::unique_lock lock(mutex);
    for (bool is_first = true; !chunks_.empty() && (is_first || !step.is_over()); is_first = false) {
      const Chunk chunk = std::move(chunks_.front());
      chunks_.pop_front();
      const Ticket ticket = step.take_ticket();
      lock.unlock();
      Step::run_task(context, ticket, chunk.split, [&] {
        const std::shared_ptr<const Encoder> bytes = chunk.batches->read();
        for (Decoder in(bytes->view()); in.remaining() > 0;) {
          decode_elements(stage_.input_type(), in, [&](const Batch& batch) { take(context, batch); });
        }
      });
      lock.lock();
    }
  });
}

void WaitingRows::save(SavedState& state) const {
  state.bytes.varint(chunks_.size());
  for (const Chunk& chunk : chunks_) {
    state.bytes.varint(chunk.split);
    state.bytes.varint(chunk.earliest.millis());
    state.segments.push_back(chunk.batches);
  }
}

void WaitingRows::restore(Decoder& in, SegmentCursor& segments) {
  for (const SegmentPtr& batches : segments.take(in.varint())) {
    chunks_.push_back({0, in.varint(), Timestamp::from_millis(static_cast<int64_t>(in.varint())), batches});
  }
}

}  // namespace millrace::sql
