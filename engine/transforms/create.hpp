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
  /// Of a slot. Without one, values are told apart by their encoding.
  const Layout& (*layout)() = nullptr;
  /// The layout does not say which of its arrays those are.
  bool has_unordered_sets = false;
};

template <class T>
constexpr bool has_unordered_sets() {
  if constexpr (Nullable<T>) {
    return has_unordered_sets<typename T::value_type>();
  } else if constexpr (kind_of<T>() == Kind::row) {
    return []<class... Ts>(std::tuple<Ts...>*) {
      return (has_unordered_sets<std::remove_const_t<Ts>>() || ...);
    }(static_cast<typename Parts<T>::Types*>(nullptr));
  } else if constexpr (kind_of<T>() == Kind::array || kind_of<T>() == Kind::map) {
    return (Unordered<T> && !MapLike<T>) || has_unordered_sets<Item<T>>();
  } else {
    return false;
  }
}

template <Element T, class Range>
std::shared_ptr<const HeldValues> hold_values(Range&& values) {
  auto held = std::make_shared<HeldValues>();
  held->type = element_type<T>();
  held->column = held->type->make_column();
  if constexpr (!std::is_same_v<T, std::string>) held->layout = &layout_of<T>;
  held->has_unordered_sets = has_unordered_sets<T>();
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

SourceDefinition source_of(std::shared_ptr<const HeldValues> values, bool may_vary = false);

}  // namespace detail

/// A finite PCollection of values in memory, at the minimum timestamp. They are copied once, here; jobs read them in
/// place, and spread even a few over the threads. A job refuses a checkpoint that was taken with other values.
template <Element T>
class Create {
 public:
  Create() : Create(std::initializer_list<T>()) {}
  Create(std::initializer_list<T> values) : values_(detail::hold_values<T>(values)) {}
  template <class Range>
    requires requires(const Range& range) { std::size(range); }
  explicit Create(const Range& values) : values_(detail::hold_values<T>(values)) {}

  /// For values that differ from run to run, such as a random seed. A job that resumes then checks only their count,
  /// and goes on with what it had read.
  Create may_vary() const {
    Create changed = *this;
    changed.may_vary_ = true;
    return changed;
  }

  PCollection<T> expand(const PBegin& begin) const {
    return Read<T>(detail::source_of(values_, may_vary_), values_->type).expand(begin);
  }

 private:
  std::shared_ptr<const detail::HeldValues> values_;
  bool may_vary_ = false;
};

template <class T>
Create(std::initializer_list<T>) -> Create<detail::Owned<T>>;
Create(std::initializer_list<const char*>) -> Create<std::string>;
template <class Range>
Create(const Range&) -> Create<detail::Owned<typename Range::value_type>>;

}  // namespace millrace
