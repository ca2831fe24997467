#include <millrace/engine/transforms/do_fn_runner.hpp>

namespace millrace::detail {

DoFnRunner::DoFnRunner(NodeContext& context, DoFnMaker maker)
    : Operator(context), maker_(std::move(maker)), frame_{.outlets = context.outputs().data()} {}

DoFnInstance& DoFnRunner::open_bundle() {
  if (!instance_) {
    instance_ = maker_();
    frame_.allowed_skew = instance_->allowed_skew();
    instance_->setup();
  }
  if (!in_bundle_ && instance_->minds_bundles()) {
    in_bundle_ = true;
    instance_->start_bundle();
  }
  return *instance_;
}

void DoFnRunner::process(const Batch& batch) {
  begin(batch);
  run_rows(0, batch.size);
  context().flush();
}

void DoFnRunner::begin(const Batch& batch) {
  frame_.batch = &batch;
  for (Outlet& outlet : context().outputs()) outlet.begin(batch);
}

void DoFnRunner::run_rows(size_t first, size_t end) {
  DoFnInstance& instance = open_bundle();
  frame_.end = end;
  for (size_t row = first; row < end;) {
    try {
      instance.process(frame_, row);
    } catch (const Unwind&) {
      throw;
    } catch (...) {
      bool undone = true;
      for (Outlet& outlet : context().outputs()) undone &= outlet.retract_row();
      recover(row, undone, seen_ + (row - first) + 1);
      skip_rows(1);
      ++row;
    }
  }
  seen_ += end - first;
}

void DoFnRunner::skip_rows(size_t count) {
  for (Outlet& outlet : context().outputs()) {
    for (size_t i = 0; i < count; ++i) outlet.end_row();
  }
}

void DoFnRunner::recover(size_t row, bool undone, uint64_t seen) {
  context().recover(*frame_.batch, row, undone, seen);
}

void DoFnRunner::end_bundle() {
  if (!std::exchange(in_bundle_, false)) return;
  instance_->finish_bundle(frame_);
  context().flush();
}

void DoFnRunner::teardown() {
  if (const auto instance = std::move(instance_)) instance->teardown();
}

}  // namespace millrace::detail
