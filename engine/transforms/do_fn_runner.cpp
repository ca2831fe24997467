#include <millrace/engine/transforms/do_fn_runner.hpp>

namespace millrace::detail {

DoFnRunner::DoFnRunner(NodeContext& context, DoFnMaker maker)
    : Operator(context), maker_(std::move(maker)), frame_{.outlets = context.outputs().data()} {}

void DoFnRunner::open_bundle() {
  if (!instance_) {
    instance_ = maker_();
    frame_.allowed_skew = instance_->allowed_skew();
    instance_->setup();
  }
  if (in_bundle_ || !instance_->minds_bundles()) return;
  in_bundle_ = true;
  instance_->start_bundle();
}

void DoFnRunner::process(const Batch& batch) {
  open_bundle();
  frame_.batch = &batch;
  for (Outlet& outlet : context().outputs()) outlet.begin(batch);
  for (size_t row = 0; row < batch.size;) {
    try {
      instance_->process(frame_, row);
    } catch (const Unwind&) {
      throw;
    } catch (...) {
      bool undone = true;
      for (Outlet& outlet : context().outputs()) undone &= outlet.retract_row();
      context().recover(batch, row++, undone);
      for (Outlet& outlet : context().outputs()) outlet.end_row();
    }
  }
  context().flush();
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
