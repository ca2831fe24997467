#include <millrace/engine/runtime/blocking_stage.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/plan.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace millrace {

namespace {

using OperatorMaker = std::function<std::unique_ptr<Operator>(NodeContext&)>;

/// The stage is full with this many elements, or with kElementsPerThread for each thread if that is more.
constexpr size_t kEnoughElements = 1024;
constexpr size_t kElementsPerThread = 4;
/// What an element counts as in the backlog: it ends the turn of the stage upstream after a few thousand.
constexpr size_t kElementWeight = 4096;
/// Threads wait while the results that are not passed on take this much, each batch counting as kBatchWeight at least.
constexpr size_t kEnoughResultBytes = size_t{16} << 20;
constexpr size_t kBatchWeight = 1024;

/// A batch of results for one of the outputs, of which the dead letters are the last.
struct Results {
  size_t output;
  ElementBuffer elements;

  size_t bytes() const { return elements.bytes() + kBatchWeight; }
};

using Rejects = std::vector<std::pair<Reject, Timestamp>>;

/// The work on one element.
struct Call {
  const OrderedInbox::Chunk* chunk = nullptr;
  size_t row = 0;
  /// Calls count up from 1.
  uint64_t number = 0;
  /// The next call of its bundle, or itself.
  uint64_t bundle_goes_on_to = number;
  std::vector<Results> results;
  /// Only its thread touches them until it is done.
  Rejects rejects;
  bool done = false;
};

/// The calls that have begun and whose results are not all passed on, and the input behind them. Any thread may use it.
class CallQueue {
 public:
  explicit CallQueue(std::function<void()> wake_driver) : wake_driver_(std::move(wake_driver)) {}

  void add(const OrderedInbox::Chunk& chunk) {
    const std::lock_guard lock(mutex_);
    input_.push_back(&chunk);
    if (chunk.elements.size() == 1) {
      has_input_.notify_one();
    } else {
      has_input_.notify_all();
    }
  }

  /// Waits for an element. Null once the queue is closed.
  Call* begin() {
    std::unique_lock lock(mutex_);
    has_input_.wait(lock, [&] { return closed_ || (!halted_ && !input_.empty()); });
    return closed_ ? nullptr : &begin_next();
  }

  /// The next call, if one is at hand that holds the watermark just as `previous` does.
  Call* begin_after(Call& previous, bool is_same_bundle) {
    const std::lock_guard lock(mutex_);
    if (closed_ || halted_ || input_.empty() || input_.front()->watermark != previous.chunk->watermark) return nullptr;
    if (is_same_bundle && is_settling_) return nullptr;
    Call& next = begin_next();
    if (is_same_bundle) previous.bundle_goes_on_to = next.number;
    return &next;
  }

  /// Waits for room. The oldest call always gets some, so that the others can follow.
  void add_results(Call& call, Results results) {
    std::unique_lock lock(mutex_);
    const auto is_oldest = [&] { return &call == &calls_.front(); };
    has_room_.wait(lock,
                   [&] { return closed_ || bytes_ < kEnoughResultBytes || (is_oldest() && call.results.empty()); });
    bytes_ += results.bytes();
    call.results.push_back(std::move(results));
    if (is_oldest()) wake();
  }

  void end(Call& call) {
    const std::lock_guard lock(mutex_);
    call.done = true;
    if (&call == &calls_.front()) wake();
  }

  /// Takes the results that are next in order, all of one chunk, and returns whether that chunk is now done.
  bool take_results(std::vector<Results>& taken, Rejects& rejects) {
    const std::lock_guard lock(mutex_);
    woken_ = false;
    bool chunk_is_done = false;
    while (!chunk_is_done && !calls_.empty()) {
      Call& call = calls_.front();
      if (call.done || !call.results.empty()) owed_ = std::max(owed_, call.bundle_goes_on_to);
      for (Results& results : call.results) {
        bytes_ -= results.bytes();
        taken.push_back(std::move(results));
      }
      call.results.clear();
      if (!call.done) break;
      chunk_is_done = call.row + 1 == call.chunk->elements.size();
      std::move(call.rejects.begin(), call.rejects.end(), std::back_inserter(rejects));
      passed_ = call.number;
      passed_rows_ = chunk_is_done ? 0 : call.row + 1;
      calls_.pop_front();
    }
    has_room_.notify_all();
    return chunk_is_done;
  }

  /// Whether a restart could run the calls that are left again: none of them has had results taken, or shares a bundle
  /// with a call that has been taken. Until it says so, bundles end at once, and it waits a little for results.
  bool settle() {
    constexpr std::chrono::milliseconds kLongestWait(10);
    std::unique_lock lock(mutex_);
    is_settling_ = passed_ < owed_;
    if (!is_settling_) return true;
    has_results_.wait_for(lock, kLongestWait, [&] { return calls_.front().done || !calls_.front().results.empty(); });
    return false;
  }

  /// Begins no more calls, and makes settle() wait for all that have begun.
  void halt() {
    const std::lock_guard lock(mutex_);
    halted_ = true;
    owed_ = begun_;
  }

  /// How many calls of the oldest chunk have been taken. For the thread that takes them.
  size_t passed_rows() const { return passed_rows_; }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_input_.notify_all();
    has_room_.notify_all();
  }

 private:
  Call& begin_next() {
    Call& call = calls_.emplace_back(Call{input_.front(), next_row_++, ++begun_});
    if (next_row_ == call.chunk->elements.size()) {
      input_.pop_front();
      next_row_ = 0;
    }
    return call;
  }

  void wake() {
    has_results_.notify_one();
    if (!std::exchange(woken_, true)) wake_driver_();
  }

  std::function<void()> wake_driver_;
  std::mutex mutex_;
  std::condition_variable has_input_;
  std::condition_variable has_room_;
  std::condition_variable has_results_;
  std::deque<const OrderedInbox::Chunk*> input_;
  size_t next_row_ = 0;
  std::deque<Call> calls_;
  size_t bytes_ = 0;
  /// The numbers of the last call that has begun, that has been taken, and that a checkpoint must wait for.
  uint64_t begun_ = 0;
  uint64_t passed_ = 0;
  uint64_t owed_ = 0;
  size_t passed_rows_ = 0;
  bool is_settling_ = false;
  bool halted_ = false;
  bool woken_ = false;
  bool closed_ = false;
};

/// A thread with a copy of the operator, whose outputs lead into the queue.
class Worker {
 public:
  Worker(const StageContext& stage, CallQueue& queue, const OperatorMaker& make_operator)
      : job_(stage.job()),
        queue_(queue),
        context_(job_, lane_, wiring_like(stage.on_lane(0), stage.input_type())),
        operator_(make_operator(context_)),
        thread_([this] { work(); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Close the queue first.
  ~Worker() { thread_.join(); }

  bool has_ended() const { return ended_; }

 private:
  class Capture final : public Receiver {
   public:
    Capture(Worker& worker, size_t output, const ElementType& type) : worker_(worker), output_(output), type_(type) {}

    void push(const Batch& batch) override {
      if (worker_.job_.is_stopping()) throw Unwind();
      Results results{output_, ElementBuffer(type_)};
      results.elements.append(batch);
      worker_.queue_.add_results(*worker_.call_, std::move(results));
    }

   private:
    Worker& worker_;
    size_t output_;
    const ElementType& type_;
  };

  NodeContext::Wiring wiring_like(NodeContext& model, const ElementType& input_type) {
    NodeContext::Wiring wiring{.name = model.user().transform,
                               .input_type = &input_type,
                               .watermark = &watermark_,
                               .output_watermark = &watermark_};
    const auto capture = [&](const Outlet& real) {
      return Outlet(real.type(), real.batch_size(), captures_.emplace_back(*this, captures_.size(), real.type()));
    };
    for (const Outlet& real : model.outputs()) wiring.outputs.push_back(capture(real));
    if (const Outlet* real = model.dead_letters()) wiring.dead_letters = capture(*real);
    return wiring;
  }

  void work() {
    const RejectLog::Diversion diversion(
        [&](const Reject& reject, Timestamp timestamp) { call_->rejects.emplace_back(reject, timestamp); });
    run_guarded(context_, [&] {
      while ((call_ = queue_.begin()) != nullptr) run_bundle();
    });
    run_guarded(context_, [&] { operator_->teardown(); });
    ended_ = true;
    job_.loop.make_waker([] {})();
  }

  /// What finish_bundle() emits counts as results of the bundle's last call, which holds the watermark until then.
  void run_bundle() {
    const SteadyTime deadline = std::chrono::steady_clock::now() + kBundleLinger;
    watermark_ = call_->chunk->watermark;
    while (call_ != nullptr) {
      operator_->push(call_->chunk->elements.batch(call_->row, 1));
      const bool has_time = std::chrono::steady_clock::now() < deadline;
      Call* next = has_time ? queue_.begin_after(*call_, operator_->has_open_bundle()) : nullptr;
      if (next == nullptr) operator_->end_bundle();
      queue_.end(*std::exchange(call_, next));
    }
  }

  JobServices& job_;
  CallQueue& queue_;
  Call* call_ = nullptr;
  Lane lane_;
  Timestamp watermark_ = Timestamp::min();
  std::deque<Capture> captures_;
  NodeContext context_;
  std::unique_ptr<Operator> operator_;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

class BlockingStage final : public Stage {
 public:
  BlockingStage(const StageContext& context, OperatorMaker make_operator, size_t threads)
      : context_(context),
        make_operator_(std::move(make_operator)),
        threads_(threads),
        inbox_(context, kElementWeight),
        queue_(context.loop().make_waker([] {})) {}
  ~BlockingStage() override { stop_workers(); }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    collect();
    while (workers_.size() < std::min(threads_, inbox_.elements())) {
      workers_.emplace_back(context_, queue_, make_operator_);
    }
    do {
      has_more_ = !inbox_.empty() && pass_results_on(step);
    } while (has_more_ && !step.is_over());
    // A stop waits for the calls under way in any case, so the next run need not repeat them.
    if (step.is_last_checkpoint()) queue_.halt();
    while (step.is_checkpoint() && !queue_.settle()) has_more_ = pass_results_on(step);
    if (!inbox_.empty() || step.watermark() < Timestamp::max()) return;
    queue_.close();
    while (!workers_.empty() && workers_.back().has_ended()) workers_.pop_back();
    finishing_ = !workers_.empty();
  }

  Timestamp hold() const override { return finishing_ ? Window::global().max_timestamp() : inbox_.hold(); }

  Agenda agenda() const override {
    // A TestStream plays its next event only when the last has had all its effects.
    const size_t enough =
        context_.job().has_wall_clock() ? std::max(kEnoughElements, kElementsPerThread * threads_) : 1;
    return {.busy = has_more_, .full = inbox_.elements() >= enough};
  }

  bool list_splits(std::vector<SplitStatus>& splits) const override {
    inbox_.list_splits(splits);
    return true;
  }

  void report_status(StageStatus& status) const override {
    status.entries = inbox_.elements();
    if (!inbox_.empty()) status.hold_reason = "has blocking calls that have not returned";
  }

  /// Calls whose results have not been passed on are saved as input, and run again.
  void save(Step& /*step*/, SavedState& state) override { inbox_.save(queue_.passed_rows(), state); }
  void restore(Step& /*step*/, const SavedState& state) override {
    inbox_.restore(state);
    collect();
    has_more_ = !inbox_.empty();
  }
  StateSignature signature() const override { return signature_of_saved_input(context_); }

  void abort() noexcept override { stop_workers(); }

 private:
  void collect() {
    inbox_.collect([&](const OrderedInbox::Chunk& chunk) { queue_.add(chunk); });
  }

  /// Returns whether that finished a chunk, so that the next may be ready too.
  bool pass_results_on(Step& step) {
    ready_.clear();
    Rejects rejects;
    const bool chunk_is_done = queue_.take_results(ready_, rejects);
    for (const auto& [reject, timestamp] : rejects) context_.job().rejects.write(reject, timestamp);
    step.on_lanes(false, [&](NodeContext& context) {
      Step::run_task(context, step.take_ticket(), inbox_[0].split, [&] {
        for (const Results& results : ready_) {
          const bool is_output = results.output < context.outputs().size();
          (is_output ? context.output(results.output) : *context.dead_letters()).send(results.elements.batch());
        }
      });
    });
    if (chunk_is_done) inbox_.pop_front();
    return chunk_is_done;
  }

  void stop_workers() {
    queue_.close();
    workers_.clear();
  }

  const StageContext& context_;
  OperatorMaker make_operator_;
  size_t threads_;
  OrderedInbox inbox_;
  CallQueue queue_;
  std::deque<Worker> workers_;
  std::vector<Results> ready_;
  bool has_more_ = false;
  /// All is done but some teardown(), which may still fail the job.
  bool finishing_ = false;
};

}  // namespace

Implementation run_outside_steps(const Implementation& fused, size_t threads) {
  return {.make_stage =
              [make_operator = fused.make_operator, threads](const StageContext& context) {
                return std::make_unique<BlockingStage>(context, make_operator, threads);
              },
          .windows = fused.windows,
          .passes_windows_on = true,
          .sharing = Sharing::of(Sharing::Kind::any_share)};
}

}  // namespace millrace
