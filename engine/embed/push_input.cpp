#include <millrace/engine/embed/push_queue.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <condition_variable>
#include <numeric>

namespace millrace::detail {

namespace {

using Chunk = PushQueue::Chunk;

std::string cause_of_end(const JobServices& job) {
  try {
    if (const std::exception_ptr failure = job.failure()) std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return std::string("the job has failed: ") + error.what();
  } catch (...) {
    return "the job has failed";
  }
  return job.is_stopping() ? "the job was cancelled" : "the job has stopped";
}

/// Reads a PushQueue. What it has not read goes into each checkpoint, so that a stop loses nothing.
class PushStage final : public Stage {
 public:
  PushStage(const StageContext& context, std::shared_ptr<PushQueue> queue)
      : context_(context), queue_(std::move(queue)) {
    queue_->attach(context.loop().make_waker([] {}), context.is_checkpointed());
  }
  ~PushStage() override {
    if (!is_aborted_) queue_->discard("the job has ended");
    queue_->detach();
  }

  void start() override {
    // The run that took the checkpoint had abandoned it.
    if (context_.on_lane(0).output_watermark() == Timestamp::max()) abandon();
  }

  void run(Step& step) override {
    if (step.is_checkpoint()) return;
    // A step in which no ticket is taken gives no cause for a checkpoint.
    if (queue_->take(waiting_)) step.take_ticket();
    // The first checkpoint shows that the job can work, before any element is read.
    if (!std::exchange(may_read_, true)) return;
    if (!waiting_.empty()) read(step);
    if (waiting_.empty() && !quiet_since_) quiet_since_ = std::chrono::steady_clock::now();
  }

  Timestamp hold() const override {
    if (is_ending_ && waiting_.empty()) return Timestamp::max();
    return std::min(watermark_, Window::global().max_timestamp());
  }
  Agenda agenda() const override { return {.busy = !waiting_.empty() || (!quiet_since_ && !is_ending_)}; }

  bool list_splits(std::vector<SplitStatus>& splits) const override {
    splits.emplace_back(context_.own_split(), waiting_.empty() ? quiet_since_ : std::nullopt);
    return true;
  }

  void report_status(StageStatus& status) const override {
    const auto add_size = [](uint64_t sum, const auto& chunk) { return sum + chunk->elements.size(); };
    status.inputs.push_back({.name = "pushed elements",
                             .backlog = std::accumulate(waiting_.begin(), waiting_.end(), uint64_t{0}, add_size),
                             .unit = InputStatus::Unit::records,
                             .id = context_.own_split()});
  }

  /// Its bytes are the host's watermark, if there is one. Its segment, if any, has the elements that wait, in batches.
  void save(Step& step, SavedState& state) override {
    if (step.is_last_checkpoint() && !is_ending_) queue_->close("the job is stopping");
    state.after_durable = queue_->take_for_checkpoint(waiting_);
    Timestamp watermark = watermark_;
    Encoder elements;
    for (const auto& chunk : waiting_) {
      watermark = std::max(watermark, chunk->watermark);
      if (chunk->elements.size() > 0) encode_elements(*queue_->type(), chunk->elements.batch(), elements);
    }
    if (watermark > Timestamp::min()) Coder<Timestamp>::encode(watermark, state.bytes);
    if (elements.size() > 0) state.segments.push_back(std::make_shared<const Segment>(std::move(elements)));
  }

  void restore(Step& /*step*/, const SavedState& state) override {
    may_read_ = true;
    const auto add_chunk = [&] { return waiting_.emplace_back(std::make_unique<Chunk>(*queue_->type())).get(); };
    for (const SegmentPtr& segment : state.segments) {
      const std::shared_ptr<const Encoder> bytes = segment->read();
      for (Decoder in(bytes->view()); in.remaining() > 0;) {
        decode_elements(*queue_->type(), in, [&](const Batch& batch) { add_chunk()->elements.append(batch); });
      }
    }
    if (Decoder in(state.bytes.view()); in.remaining() > 0) Coder<Timestamp>::decode(in, add_chunk()->watermark);
  }

  StateSignature signature() const override { return {{"element type", to_string(queue_->type()->coder())}}; }

  void drain() override {
    if (std::exchange(is_ending_, true)) return;
    queue_->close("the job is draining");
    queue_->take(waiting_);
  }

  void abandon() override {
    is_ending_ = true;
    queue_->discard("the job needs no more of this input");
    waiting_.clear();
  }

  void abort() noexcept override {
    is_aborted_ = true;
    queue_->discard(cause_of_end(context_.job()));
  }

 private:
  void read(Step& step) {
    std::mutex mutex;
    size_t claimed = 0;
    // Input that trickles in is read on the driver's own thread.
    step.on_lanes(waiting_.size() > 1, [&](NodeContext& context) {
      do {
        std::unique_lock lock(mutex);
        if (claimed == waiting_.size()) return;
        const ElementBuffer& elements = waiting_[claimed++]->elements;
        const Ticket ticket = step.take_ticket();
        lock.unlock();
        Step::run_task(context, ticket, context_.own_split(), [&] { send(elements, context.output()); });
      } while (!step.is_over());
    });
    for (size_t index = 0; index < claimed; ++index) watermark_ = std::max(watermark_, waiting_[index]->watermark);
    queue_->release(waiting_, claimed);
    quiet_since_.reset();
  }

  static void send(const ElementBuffer& elements, Outlet& out) {
    for (size_t first = 0; first < elements.size(); first += out.batch_size()) {
      out.send(elements.batch(first, std::min(out.batch_size(), elements.size() - first)));
    }
  }

  const StageContext& context_;
  std::shared_ptr<PushQueue> queue_;
  PushQueue::Chunks waiting_;
  Timestamp watermark_ = Timestamp::min();
  std::optional<SteadyTime> quiet_since_;
  bool may_read_ = false;
  bool is_ending_ = false;
  bool is_aborted_ = false;
};

}  // namespace

AnyPushInput::AnyPushInput(ElementTypePtr type, size_t capacity)
    : queue_(std::make_shared<PushQueue>(std::move(type), std::min<size_t>(capacity, INT64_MAX))) {
  if (capacity == 0) throw GraphError("PushInput: the capacity must be at least 1");
}

void AnyPushInput::push(const void* slots, size_t size, Ack ack) const {
  if (ack == Ack::queued && try_push(slots, size)) return;
  std::mutex mutex;
  std::condition_variable completed;
  std::optional<std::string> error;
  push_async(slots, size, ack, [&](const std::exception_ptr& thrown) {
    const std::lock_guard lock(mutex);
    try {
      if (thrown) std::rethrow_exception(thrown);
      error.emplace();
    } catch (const PushError& cause) {
      error = cause.what();
    }
    completed.notify_one();
  });
  std::unique_lock lock(mutex);
  completed.wait(lock, [&] { return error.has_value(); });
  if (!error->empty()) throw PushError(*error);
}

bool AnyPushInput::try_push(const void* slots, size_t size) const {
  return queue_->add_if_room({.slots = slots, .size = size});
}

void AnyPushInput::push_async(const void* slots, size_t size, Ack ack, PushHandler handler) const {
  queue_->add({.slots = slots, .size = size}, ack, std::move(handler));
}

void AnyPushInput::advance_watermark(Timestamp watermark) const { queue_->advance_watermark(watermark); }

AnyCollection AnyPushInput::define(GraphBuilder& builder) const {
  if (builder.is_distributed) {
    builder.refuse("a PushInput takes elements from this process, so it needs the embedded engine (DirectRunner)");
  }
  const CollectionId output =
      builder.add_collection({.type = queue_->type(), .bounded = false, .has_event_time = false});
  builder.define({.payload = "pushed elements",
                  .outputs = {output},
                  .implementation = {.make_stage = [queue = queue_](const StageContext& context) {
                    return std::make_unique<PushStage>(context, queue);
                  }}});
  return {builder, output};
}

AnyCollection with_pushed_times(const AnyCollection& input, RowFunctionMaker maker) {
  const AnyCollection output = input.then(input.node().type, timestamp_rows(std::move(maker), std::nullopt));
  output.node().has_event_time = true;
  return output;
}

}  // namespace millrace::detail
