#pragma once

#include <utility>

namespace millrace {

/// Borrowed values, to be walked from the front.
template <class Iterator>
class Range {
 public:
  Range(Iterator first, Iterator last) : first_(std::move(first)), last_(std::move(last)) {}

  Iterator begin() const { return first_; }
  Iterator end() const { return last_; }
  bool empty() const { return first_ == last_; }

 private:
  Iterator first_;
  Iterator last_;
};

}  // namespace millrace
