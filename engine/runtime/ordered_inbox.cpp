#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>

#include <algorithm>

namespace millrace {

class OrderedInbox::Inlet final : public Operator {
 public:
  Inlet(NodeContext& context, OrderedInbox& inbox)
      : Operator(context), inbox_(inbox), own_(inbox.lanes_[context.lane().index]) {}

 private:
  static constexpr size_t kChunkElements = 1024;

  void process(const Batch& batch) override {
    ElementBuffer& elements = open_chunk().elements;
    const size_t before = elements.bytes();
    elements.append(batch);
    context().add_backlog(elements.bytes() - before + (inbox_.weight_ * batch.size));
  }

  Chunk& open_chunk() {
    const Lane& lane = context().lane();
    if (!own_.filled.empty()) {
      Chunk& last = *own_.filled.back();
      if (last.ticket == lane.ticket && last.elements.size() < kChunkElements) return last;
    }
    Chunk& chunk = inbox_.add_chunk(own_);
    chunk.ticket = lane.ticket;
    chunk.split = lane.split;
    chunk.watermark = context().watermark();
    context().add_backlog(sizeof(Chunk));
    return chunk;
  }

  OrderedInbox& inbox_;
  PerLane& own_;
};

OrderedInbox::OrderedInbox(const StageContext& stage, size_t weight)
    : stage_(stage), weight_(weight), lanes_(stage.lanes()) {}

std::unique_ptr<Operator> OrderedInbox::make_inlet(NodeContext& context) {
  return std::make_unique<Inlet>(context, *this);
}

OrderedInbox::Chunk& OrderedInbox::add_chunk(PerLane& lane) {
  if (lane.spare.empty()) lane.spare.push_back(std::make_unique<Chunk>(stage_.input_type()));
  Chunk& chunk = *lane.filled.emplace_back(std::move(lane.spare.back()));
  lane.spare.pop_back();
  ++lane.taken;
  return chunk;
}

void OrderedInbox::collect(FunctionRef<void(const Chunk&)> on_chunk) {
  const auto before = static_cast<std::ptrdiff_t>(queue_.size());
  for (PerLane& lane : lanes_) {
    std::move(lane.filled.begin(), lane.filled.end(), std::back_inserter(queue_));
    lane.filled.clear();
  }
  std::stable_sort(queue_.begin() + before, queue_.end(),
                   [](const auto& a, const auto& b) { return a->ticket < b->ticket; });
  for (auto chunk = queue_.begin() + before; chunk != queue_.end(); ++chunk) {
    elements_ += (*chunk)->elements.size();
    on_chunk(**chunk);
  }
}

void OrderedInbox::pop_front() {
  ElementBuffer& elements = queue_.front()->elements;
  elements_ -= elements.size();
  elements.clear();
  PerLane& owed = *std::find_if(lanes_.begin(), lanes_.end(), [](const PerLane& lane) { return lane.taken > 0; });
  --owed.taken;
  owed.spare.push_back(std::move(queue_.front()));
  queue_.pop_front();
}

void OrderedInbox::list_splits(std::vector<SplitStatus>& splits) const {
  stage_.list_upstream_splits(splits);
  for (const auto& chunk : queue_) {
    if (chunk->split != kNoSplit && (splits.empty() || splits.back().quiet_since || splits.back().id != chunk->split))
      splits.push_back(chunk->split);
  }
}

void OrderedInbox::save(size_t passed, SavedState& state) const {
  if (empty()) return;
  Encoder out;
  for (const auto& chunk : queue_) {
    out.varint(chunk->split);
    Coder<Timestamp>::encode(chunk->watermark, out);
    encode_elements(stage_.input_type(), chunk->elements.batch(passed, chunk->elements.size() - passed), out);
    passed = 0;
  }
  state.segments.push_back(std::make_shared<const Segment>(std::move(out)));
}

void OrderedInbox::restore(const SavedState& state) {
  if (state.segments.empty()) return;
  const std::shared_ptr<const Encoder> bytes = state.segments[0]->read();
  for (Decoder in(bytes->view()); in.remaining() > 0;) {
    Chunk& chunk = add_chunk(lanes_[0]);
    chunk.split = in.varint();
    Coder<Timestamp>::decode(in, chunk.watermark);
    decode_elements(stage_.input_type(), in, [&](const Batch& batch) { chunk.elements.append(batch); });
  }
}

}  // namespace millrace
