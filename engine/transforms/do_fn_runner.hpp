#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <functional>
#include <memory>

namespace millrace {
struct FiredTimer;
}

namespace millrace::detail {

class ViewContents;
struct KeyedRows;

/// What the parameters of a DoFn's functions are made from.
struct DoFnFrame {
  const Batch* batch = nullptr;
  Outlet* outlets = nullptr;
  Duration allowed_skew{};
  /// The rows in hand end before this one.
  size_t end = 0;
  /// Each side input's contents for the rows in hand.
  const ViewContents* const* views = nullptr;
  /// Of a stateful DoFn: its elements, the State of the key in hand, and the timer that has fired.
  const KeyedRows* keyed = nullptr;
  void* state = nullptr;
  const FiredTimer* timer = nullptr;
};

/// One lane's copy of a DoFn, types erased.
class DoFnInstance {
 public:
  DoFnInstance() = default;
  DoFnInstance(const DoFnInstance&) = delete;
  DoFnInstance& operator=(const DoFnInstance&) = delete;
  virtual ~DoFnInstance() = default;

  /// Whether it has start_bundle() or finish_bundle().
  virtual bool minds_bundles() const = 0;
  virtual Duration allowed_skew() const = 0;
  virtual void setup() = 0;
  virtual void start_bundle() = 0;
  /// Processes the frame's rows from `row` on, ending each row on every outlet. If it throws, `row` is the culprit.
  virtual void process(const DoFnFrame& frame, size_t& row) = 0;
  virtual void finish_bundle(const DoFnFrame& frame) = 0;
  virtual void teardown() = 0;
};

using DoFnMaker = std::function<std::unique_ptr<DoFnInstance>()>;

/// Takes a DoFn through its life on one lane. A lane that gets no element never makes one.
class DoFnRunner : public Operator {
 public:
  DoFnRunner(NodeContext& context, DoFnMaker maker);

  bool has_open_bundle() const override { return in_bundle_; }
  void end_bundle() override;
  void teardown() override;

 protected:
  void process(const Batch& batch) override;

  /// The parts of process(): begin(), then each row in order through run_rows() or skip_rows(), then a flush.
  void begin(const Batch& batch);
  void run_rows(size_t first, size_t end);
  void skip_rows(size_t count);
  /// Called in the catch block for a row that threw, the `seen`-th that this lane has run.
  virtual void recover(size_t row, bool undone, uint64_t seen);

  /// The DoFn, set up and inside a bundle.
  DoFnInstance& open_bundle();
  DoFnFrame& frame() { return frame_; }

 private:
  DoFnMaker maker_;
  std::unique_ptr<DoFnInstance> instance_;
  DoFnFrame frame_;
  bool in_bundle_ = false;
  uint64_t seen_ = 0;
};

}  // namespace millrace::detail
