#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>
#include <millrace/engine/transforms/window_into.hpp>

#include <algorithm>
#include <mutex>

namespace millrace {

namespace {

constexpr std::string_view kReshuffleUrn = "beam:transform:reshuffle:v1";

class SpreadStage final : public Stage {
 public:
  explicit SpreadStage(const StageContext& context) : context_(context), lanes_(context.lanes()), inbox_(context) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    inbox_.collect();
    if (inbox_.empty() || step.is_checkpoint()) return;
    left_ = inbox_.elements() - row_;
    step.on_lanes(left_ > 1, [&](NodeContext& context) {
      while (send_share(step, context) && !step.is_over()) {
      }
    });
    for (; chunk_ > 0; --chunk_) inbox_.pop_front();
  }

  Timestamp hold() const override { return inbox_.hold(); }
  Agenda agenda() const override { return {.busy = !inbox_.empty(), .full = !inbox_.empty()}; }
  bool list_splits(std::vector<SplitStatus>& splits) const override {
    inbox_.list_splits(splits);
    return true;
  }

  void save(Step& /*step*/, SavedState& state) override { inbox_.save(row_, state); }
  void restore(Step& /*step*/, const SavedState& state) override {
    inbox_.restore(state);
    inbox_.collect();
  }
  StateSignature signature() const override { return signature_of_saved_input(context_); }

 private:
  bool send_share(Step& step, NodeContext& context) {
    std::unique_lock lock(mutex_);
    if (left_ == 0) return false;
    const OrderedInbox::Chunk& chunk = inbox_[chunk_];
    // Shares shrink towards the end, down to single elements, so that lanes finish together however slow each is.
    const size_t most = std::min(chunk.elements.size() - row_, context.output().batch_size());
    const Batch share = chunk.elements.batch(row_, std::clamp<size_t>(left_ / (4 * lanes_), 1, most));
    left_ -= share.size;
    row_ += share.size;
    if (row_ == chunk.elements.size()) {
      row_ = 0;
      ++chunk_;
    }
    const Ticket ticket = step.take_ticket();
    lock.unlock();
    Step::run_task(context, ticket, chunk.split, [&] { context.output().send(share); });
    return true;
  }

  const StageContext& context_;
  size_t lanes_;
  OrderedInbox inbox_;
  /// Guards the following while lanes send.
  std::mutex mutex_;
  size_t chunk_ = 0;
  size_t row_ = 0;
  size_t left_ = 0;
};

// The expansion, as in Beam: each element is packed with its timestamp, window and pane, grouped under an arbitrary key
// in a global window that fires at once, and unpacked.

using Packed = KV<int32_t, Bytes>;
using Group = KV<int32_t, Iterable<Bytes>>;

class PackOperator final : public Operator {
 public:
  PackOperator(NodeContext& context, const ElementType& type) : Operator(context), type_(type) {}

 private:
  static constexpr int32_t kKeys = 1024;

  void process(const Batch& batch) override {
    Outlet& out = context().output();
    out.begin(batch);
    for (size_t row = 0; row < batch.size; ++row) {
      bytes_.clear();
      Coder<Timestamp>::encode(batch.timestamps[row], bytes_);
      Coder<Window>::encode(batch.windows[row], bytes_);
      Coder<PaneInfo>::encode(batch.panes[row], bytes_);
      type_.encode(batch, row, bytes_);
      Packed& packed = out.add<Packed>();
      packed.key = key_ = (key_ + 1) % kKeys;
      packed.value.data = bytes_.view();
      out.end_row();
    }
    out.flush();
  }

  const ElementType& type_;
  Encoder bytes_;
  int32_t key_ = 0;
};

class UnpackOperator final : public Operator {
 public:
  explicit UnpackOperator(NodeContext& context) : Operator(context), column_(context.output().type().make_column()) {}

 private:
  void process(const Batch& batch) override {
    const void* slot = column_->reserve(1);
    for (size_t row = 0; row < batch.size; ++row) {
      for (const Bytes& packed : batch.values<Group>()[row].value) {
        Decoder in(packed.data);
        Timestamp timestamp;
        Window window;
        PaneInfo pane;
        Coder<Timestamp>::decode(in, timestamp);
        Coder<Window>::decode(in, window);
        Coder<PaneInfo>::decode(in, pane);
        arena_.clear();
        column_->decode(0, in, arena_);
        context().output().send({.slots = slot, .size = 1, .timestamps = timestamp, .windows = window, .panes = pane});
      }
    }
  }

  std::unique_ptr<Column> column_;
  StringArena arena_;
};

struct Pack {
  static PCollection<Packed> expand(const AnyCollection& input) {
    const AnyCollection output =
        input.then(element_type<Packed>(), {.make_operator = [type = input.node().type](NodeContext& context) {
                     return std::make_unique<PackOperator>(context, *type);
                   }});
    return PCollection<Packed>(output);
  }
};

struct Unpack {
  CollectionNode original;

  AnyCollection expand(const PCollection<Group>& input) const {
    const AnyCollection output =
        input.then(original.type,
                   {.make_operator = [](NodeContext& context) { return std::make_unique<UnpackOperator>(context); }});
    output.node().windowing = original.windowing;
    return output;
  }
};

}  // namespace

AnyCollection Reshuffle::define(const AnyCollection& input) {
  const Unpack unpack{input.node()};
  const WindowInto at_once = WindowInto(GlobalWindows())
                                 .triggering(Always::fire())
                                 .discarding_fired_panes()
                                 .with_timestamp_combiner(TimestampCombiner::earliest);
  const AnyCollection output = input | Pack() | at_once | GroupByKey() | unpack;
  input.builder().define(
      {.urn = kReshuffleUrn,
       .inputs = {input.id()},
       .outputs = {output.id()},
       .implementation = {
           .make_stage = [](const StageContext& context) { return std::make_unique<SpreadStage>(context); },
           .windows = WindowUse::ignores,
           .passes_windows_on = true,
           .sharing = Sharing::of(Sharing::Kind::reshuffle)}});
  return output;
}

}  // namespace millrace
