#pragma once

#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/transforms/values.hpp>

#include <functional>
#include <memory>

// The operators that compute one result for each row. Only the loop around the user's function is a template.

namespace millrace::detail {

/// A user's function of one element, on one lane.
class RowFunction {
 public:
  RowFunction() = default;
  RowFunction(const RowFunction&) = delete;
  RowFunction& operator=(const RowFunction&) = delete;
  virtual ~RowFunction() = default;

  /// Writes the results of the rows from `row` to `end` into consecutive slots. If it throws, `row` is the culprit.
  virtual void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& outlet) = 0;
};

template <class In, class Out, class Fn>
class TypedRowFunction final : public RowFunction {
 public:
  explicit TypedRowFunction(const Fn& fn) : fn_(fn) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& outlet) override {
    const Slot<In>* values = input.values<In>();
    auto* result = static_cast<Slot<Out>*>(slots);
    for (Cursor at(row); at.row < end; ++at.row, ++result) {
      if constexpr (std::is_same_v<In, std::string> && std::is_same_v<Out, std::string>)
        outlet.borrow_from(values[at.row]);
      store<Out>(*result, fn_(argument_(values[at.row])), outlet);
    }
  }

 private:
  /// Lanes share it, so that what it captures is held once.
  const Fn& fn_;
  [[no_unique_address]] ArgumentFor<Fn, In> argument_;
};

/// Makes a RowFunction for a lane.
struct RowFunctionMaker {
  std::shared_ptr<const void> fn;
  RowFunction* (*make)(const void* fn);

  std::unique_ptr<RowFunction> operator()() const { return std::unique_ptr<RowFunction>(make(fn.get())); }
};

template <class In, class Out, class Fn>
RowFunctionMaker row_function(const std::shared_ptr<const Fn>& fn) {
  return {fn, [](const void* erased) -> RowFunction* {
            return new TypedRowFunction<In, Out, Fn>(*static_cast<const Fn*>(erased));
          }};
}

/// For a RowFunction of one's own, which each lane makes from the same settings.
template <class Function, class Settings>
RowFunctionMaker row_function_of(const std::shared_ptr<Settings>& settings) {
  return {settings,
          [](const void* erased) -> RowFunction* { return new Function(*static_cast<const Settings*>(erased)); }};
}

/// The results are the output.
Implementation map_rows(RowFunctionMaker maker);
/// The results are bools that say which rows to keep.
Implementation filter_rows(RowFunctionMaker maker);
/// The results are uint32_t indexes of the outputs that the rows go to.
Implementation partition_rows(RowFunctionMaker maker);
/// The results are the rows' new timestamps.
Implementation timestamp_rows(RowFunctionMaker maker, std::optional<EventTimeRule> rule);

}  // namespace millrace::detail
