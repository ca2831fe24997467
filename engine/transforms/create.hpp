#pragma once

#include <millrace/engine/transforms/read.hpp>
#include <millrace/engine/transforms/values.hpp>

#include <initializer_list>

namespace millrace {

namespace detail {

/// Values that outlive the graph's jobs, in the layout of a batch.
struct HeldValues {
  ElementTypePtr type;
  std::unique_ptr<Column> column;
  StringArena arena;
  size_t size = 0;
};

template <Element T, class Range>
std::shared_ptr<const HeldValues> hold_values(Range&& values) {
  auto held = std::make_shared<HeldValues>();
  held->type = element_type<T>();
  held->column = held->type->make_column();
  auto* slots = static_cast<Slot<T>*>(held->column->reserve(std::size(values)));
  for (auto&& value : values) {
    if constexpr (std::is_same_v<T, std::string>) {
      slots[held->size++] = held->arena.store(value);
    } else {
      assign_owned(slots[held->size++], value);
    }
  }
  return held;
}

SourceDefinition source_of(std::shared_ptr<const HeldValues> values);

}  // namespace detail

/// A finite PCollection of values in memory, at the minimum timestamp. They are copied once, here; jobs read them in
/// place, and spread even a few over the threads.
template <Element T>
class Create {
 public:
  Create() : Create(std::initializer_list<T>()) {}
  Create(std::initializer_list<T> values) : values_(detail::hold_values<T>(values)) {}
  template <class Range>
    requires requires(const Range& range) { std::size(range); }
  explicit Create(const Range& values) : values_(detail::hold_values<T>(values)) {}

  PCollection<T> expand(const PBegin& begin) const {
    return Read<T>(detail::source_of(values_), values_->type).expand(begin);
  }

 private:
  std::shared_ptr<const detail::HeldValues> values_;
};

template <class T>
Create(std::initializer_list<T>) -> Create<detail::Owned<T>>;
Create(std::initializer_list<const char*>) -> Create<std::string>;
template <class Range>
Create(const Range&) -> Create<detail::Owned<typename Range::value_type>>;

}  // namespace millrace
