#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/do_fn.hpp>

#include <functional>

namespace millrace {

/// Has a task run soon on a thread of the host's. It is called from the job's thread, and must not wait.
using Executor = std::function<void(std::function<void()>)>;

namespace detail {
using DeliverRow = std::function<void(const Batch&, size_t row)>;
PDone define_delivery(const AnyCollection& input, DeliverRow deliver, Executor executor);
}  // namespace detail

/// A sink that hands each element to a function of the host's: docs/embedding.md. After the element it may take a
/// Timestamp, a Window or a PaneInfo. Calls come one at a time, in order, and none once the job has ended, so the
/// function must not wait for that. While it lags, the job is held back.
///
/// Checkpoints keep what has not been delivered. So a stop neither loses nor repeats an element, and a crash repeats
/// those since the last checkpoint.
template <class Fn>
class Deliver {
 public:
  explicit Deliver(Fn fn) : fn_(std::move(fn)) {}
  static const char* name() { return "Deliver"; }

  /// Calls the function in tasks of `executor`, which must outlive the job, in place of the job's own thread.
  Deliver on(Executor executor) const {
    Deliver changed = *this;
    changed.executor_ = std::move(executor);
    return changed;
  }

  template <class T>
    requires detail::DoFnOf<Fn, T>
  PDone expand(const PCollection<T>& input) const {
    using Extras = detail::SuppliedToProcess<Fn>;
    static_assert(Extras::count(detail::ParameterKind::other) == Extras::ordinals.size(),
                  "after the element, the function of a Deliver takes only a Timestamp, a Window or a PaneInfo");
    auto deliver = [fn = fn_, argument = detail::ArgumentFor<Fn, T>()](const Batch& batch, size_t row) mutable {
      Extras::call([&](auto&&... extras) { fn(argument(batch.values<T>()[row]), extras...); }, {.batch = &batch}, row);
    };
    return detail::define_delivery(input, std::move(deliver), executor_);
  }

 private:
  Fn fn_;
  Executor executor_;
};

}  // namespace millrace
