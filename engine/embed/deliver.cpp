#include <millrace/engine/embed/deliver.hpp>
#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/sink.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <atomic>
#include <mutex>

namespace millrace::detail {

namespace {

/// With more than this waiting, what feeds the sink is paused. It is also about the most that one round is given.
constexpr size_t kCapacity = 8192;
/// After this long a round gives its thread back. It looks at the clock once in so many elements.
constexpr std::chrono::milliseconds kRoundTime(2);
constexpr size_t kElementsPerLook = 8;

/// One task's worth of calls. It borrows the function and the elements until it is over or halted.
class Round {
 public:
  Round(const DeliverRow& deliver, std::vector<Batch> batches) : deliver_(deliver), batches_(std::move(batches)) {}

  /// On any thread.
  void run() {
    const std::lock_guard lock(running_);
    try {
      deliver_some();
    } catch (...) {
      error_ = std::current_exception();
    }
    has_run_ = true;
  }
  /// The task is gone, whether or not it has run.
  void end() { is_over_ = true; }
  /// Waits for the call in hand, and prevents others.
  void halt() {
    is_halted_ = true;
    const std::lock_guard lock(running_);
    has_run_ = is_over_ = true;
  }

  bool is_over() const { return is_over_; }
  /// Any time.
  size_t delivered() const { return delivered_.load(std::memory_order_acquire); }
  /// Once it is over: what the element after those threw.
  std::exception_ptr take_error() {
    const std::lock_guard lock(running_);
    if (!has_run_) throw Error("its executor dropped a task without running it");
    return std::exchange(error_, nullptr);
  }

 private:
  void deliver_some() {
    const SteadyTime deadline = std::chrono::steady_clock::now() + kRoundTime;
    size_t count = 0;
    for (const Batch& batch : batches_) {
      for (size_t row = 0; row < batch.size; ++row) {
        if (is_halted_) return;
        deliver_(batch, row);
        delivered_.store(++count, std::memory_order_release);
        if (count % kElementsPerLook == 1 && std::chrono::steady_clock::now() >= deadline) return;
      }
    }
  }

  const DeliverRow& deliver_;
  std::vector<Batch> batches_;
  std::atomic<size_t> delivered_ = 0;
  std::atomic<bool> is_halted_ = false;
  std::atomic<bool> is_over_ = false;
  /// Held during calls, and guards the following.
  std::mutex running_;
  bool has_run_ = false;
  std::exception_ptr error_;
};

/// What an executor holds. It reports back when it has run, or when it is dropped.
class Task {
 public:
  Task(std::shared_ptr<Round> round, std::function<void()> wake) : round_(std::move(round)), wake_(std::move(wake)) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() { report(); }

  void run() {
    if (round_) round_->run();
    report();
  }

 private:
  void report() {
    if (!round_) return;
    std::exchange(round_, nullptr)->end();
    wake_();
  }

  std::shared_ptr<Round> round_;
  std::function<void()> wake_;
};

class DeliverStage final : public Stage {
 public:
  DeliverStage(const StageContext& context, DeliverRow deliver, Executor executor)
      : context_(context),
        deliver_(std::move(deliver)),
        executor_(std::move(executor)),
        wake_(context.loop().make_waker([] {})),
        inbox_(context) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    inbox_.collect();
    if (round_ && step.is_last_checkpoint()) round_->halt();
    if (round_) settle(step);
    if (round_ || inbox_.empty() || step.is_checkpoint()) return;
    begin_round();
    if (executor_) {
      executor_([task = std::make_shared<Task>(round_, wake_)] { task->run(); });
    } else {
      round_->run();
      round_->end();
      settle(step);
    }
  }

  Timestamp hold() const override {
    // The job must not end before the last round has reported.
    return round_ ? std::min(inbox_.hold(), Window::global().max_timestamp()) : inbox_.hold();
  }
  Agenda agenda() const override { return {.busy = !round_ && !inbox_.empty(), .full = waiting() > kCapacity}; }
  void report_status(StageStatus& status) const override {
    status.entries = waiting();
    status.hold_reason = "waits for its function to take results";
  }

  void save(Step& /*step*/, SavedState& state) override { inbox_.save(passed_, state); }
  void restore(Step& /*step*/, const SavedState& state) override {
    inbox_.restore(state);
    inbox_.collect();
  }
  StateSignature signature() const override { return signature_of_saved_input(context_); }

  void abort() noexcept override {
    if (round_) round_->halt();
  }

 private:
  size_t waiting() const { return inbox_.elements() - passed_; }

  void begin_round() {
    std::vector<Batch> batches;
    for (size_t index = 0, count = 0; index < inbox_.chunks() && count < kCapacity; ++index) {
      const ElementBuffer& elements = inbox_[index].elements;
      const size_t first = index == 0 ? passed_ : 0;
      count += batches.emplace_back(elements.batch(first, elements.size() - first)).size;
    }
    round_ = std::make_shared<Round>(deliver_, std::move(batches));
    counted_ = 0;
  }

  /// Takes note of how far the round has got.
  void settle(Step& step) {
    const bool is_over = round_->is_over();
    const size_t delivered = round_->delivered();
    // The ticket gives cause for a checkpoint, after which these are not repeated.
    if (delivered > counted_) step.take_ticket();
    pass(delivered - std::exchange(counted_, delivered));
    if (!is_over) return;
    if (const std::exception_ptr error = std::exchange(round_, nullptr)->take_error()) recover(error, step);
  }

  void recover(const std::exception_ptr& error, Step& step) {
    step.for_each(1, false, [&](NodeContext& context, size_t /*index*/) {
      try {
        std::rethrow_exception(error);
      } catch (...) {
        context.recover(inbox_[0].elements.batch(), passed_, true, seen_ + 1);
      }
    });
    pass(1);
  }

  void pass(size_t count) {
    seen_ += count;
    for (passed_ += count; !inbox_.empty() && passed_ >= inbox_[0].elements.size(); inbox_.pop_front()) {
      passed_ -= inbox_[0].elements.size();
    }
  }

  const StageContext& context_;
  DeliverRow deliver_;
  Executor executor_;
  std::function<void()> wake_;
  OrderedInbox inbox_;
  std::shared_ptr<Round> round_;
  /// Elements that are done with: of the round, of the first chunk, and in all.
  size_t counted_ = 0;
  size_t passed_ = 0;
  uint64_t seen_ = 0;
};

}  // namespace

PDone define_delivery(const AnyCollection& input, DeliverRow deliver, Executor executor) {
  if (input.builder().is_distributed) {
    input.builder().refuse("Deliver calls a function in this process, so it needs the embedded engine (DirectRunner)");
  }
  return define_sink(input, "to the host",
                     [deliver = std::move(deliver), executor = std::move(executor)](const StageContext& context) {
                       return std::make_unique<DeliverStage>(context, deliver, executor);
                     });
}

}  // namespace millrace::detail
