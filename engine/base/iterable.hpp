#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace millrace {

/// Grouped values: a range that can be walked any number of times, from the front. It offers no random access and no
/// lasting references, so that a runner may page it in.
template <class T>
class Iterable {
 public:
  class iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using reference = typename std::vector<T>::const_reference;

    iterator() = default;
    explicit iterator(typename std::vector<T>::const_iterator at) : at_(at) {}
    reference operator*() const { return *at_; }
    const T* operator->() const { return &*at_; }
    iterator& operator++() {
      ++at_;
      return *this;
    }
    iterator operator++(int) { return iterator(at_++); }
    bool operator==(const iterator&) const = default;

   private:
    typename std::vector<T>::const_iterator at_;
  };
  using value_type = T;

  Iterable() = default;
  Iterable(std::initializer_list<T> values) : values_(values) {}
  explicit Iterable(std::vector<T> values) : values_(std::move(values)) {}

  iterator begin() const { return iterator(values_.begin()); }
  iterator end() const { return iterator(values_.end()); }
  bool empty() const { return values_.empty(); }
  size_t size() const { return values_.size(); }
  std::vector<T> to_vector() const { return values_; }

  bool operator==(const Iterable&) const = default;

 private:
  std::vector<T> values_;
};

}  // namespace millrace
