#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace {

namespace detail {
std::vector<AnyCollection> partition(const AnyCollection& input, int count, RowFunctionMaker maker);
[[noreturn]] void refuse_partition(int64_t index, int count);
}  // namespace detail

/// Deals the elements into `count` PCollections, by the index that `fn` returns: an integer or an enum. An element
/// whose index is out of range is a bad record.
template <class Fn>
class Partition {
 public:
  Partition(int count, Fn fn) : count_(count), fn_(std::move(fn)) {}

  template <class T>
    requires detail::FunctionOf<Fn, T>
  std::vector<PCollection<T>> expand(const PCollection<T>& input) const {
    const auto checked = [fn = fn_, count = count_](typename detail::ArgumentFor<Fn, T>::type element) {
      const auto index = static_cast<int64_t>(fn(element));
      if (index < 0 || index >= count) [[unlikely]] {
        detail::refuse_partition(index, count);
      }
      return static_cast<uint32_t>(index);
    };
    const std::vector<AnyCollection> parts = detail::partition(
        input, count_, detail::row_function<T, uint32_t>(std::make_shared<decltype(checked)>(checked)));
    return std::vector<PCollection<T>>(parts.begin(), parts.end());
  }

 private:
  int count_;
  Fn fn_;
};

}  // namespace millrace
