#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace millrace {

class Segment;

namespace detail {

/// Encoded values that have left memory.
struct ValuePage {
  std::shared_ptr<const Segment> bytes;
  size_t count = 0;
};

template <class T>
struct Paging;

}  // namespace detail

/// Grouped values: a range that can be walked any number of times, from the front. They may lie on disk and are then
/// read a page at a time, so there is no random access, and a reference lasts only until its iterator moves on.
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
    reference operator*() const { return *at_; }
    const T* operator->() const { return &*at_; }
    iterator& operator++() {
      ++at_;
      if (--left_ == left_after_page_ && left_ > 0) [[unlikely]]
        turn_page();
      return *this;
    }
    iterator operator++(int) {
      iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const iterator& other) const { return left_ == other.left_; }

   private:
    friend Iterable;
    explicit iterator(const Iterable& all) : at_(all.values_.begin()), left_(all.size()), all_(&all) {
      if (all.pages_) turn_page();
    }

    void turn_page() {
      const Pages& pages = *all_->pages_;
      page_ = next_page_ < pages.list.size() ? pages.read(pages.list[next_page_++]) : nullptr;
      const std::vector<T>& values = page_ ? *page_ : all_->values_;
      at_ = values.begin();
      left_after_page_ = left_ - values.size();
    }

    typename std::vector<T>::const_iterator at_;
    size_t left_ = 0;
    size_t left_after_page_ = 0;
    const Iterable* all_ = nullptr;
    size_t next_page_ = 0;
    std::shared_ptr<const std::vector<T>> page_;
  };
  using value_type = T;

  Iterable() = default;
  Iterable(std::initializer_list<T> values) : values_(values) {}
  explicit Iterable(std::vector<T> values) : values_(std::move(values)) {}
  Iterable(const Iterable& other) { *this = other; }
  Iterable(Iterable&&) noexcept = default;
  Iterable& operator=(const Iterable& other) {
    if (this == &other) return *this;
    pages_.reset(other.pages_ ? new Pages(*other.pages_) : nullptr);
    values_ = other.values_;
    return *this;
  }
  Iterable& operator=(Iterable&&) noexcept = default;
  ~Iterable() = default;

  iterator begin() const { return iterator(*this); }
  iterator end() const { return {}; }
  bool empty() const { return size() == 0; }
  size_t size() const { return values_.size() + (pages_ ? pages_->count : 0); }
  std::vector<T> to_vector() const { return pages_ ? std::vector<T>(begin(), end()) : values_; }

  bool operator==(const Iterable& other) const {
    return size() == other.size() && std::equal(begin(), end(), other.begin());
  }

 private:
  friend detail::Paging<T>;

  struct Pages {
    std::shared_ptr<const std::vector<T>> (*read)(const detail::ValuePage&) = nullptr;
    std::vector<detail::ValuePage> list;
    size_t count = 0;
  };

  /// They come before `values_`.
  std::unique_ptr<Pages> pages_;
  std::vector<T> values_;
};

}  // namespace millrace
