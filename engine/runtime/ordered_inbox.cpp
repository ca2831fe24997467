#include <millrace/engine/runtime/ordered_inbox.hpp>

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
    if (own_.spare.empty()) own_.spare.push_back(std::make_unique<Chunk>(inbox_.stage_.input_type()));
    Chunk& chunk = *own_.filled.emplace_back(std::move(own_.spare.back()));
    own_.spare.pop_back();
    ++own_.taken;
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

}  // namespace millrace
