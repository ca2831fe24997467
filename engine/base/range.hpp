#pragma once

namespace millrace {

/// Borrowed values, to be walked from the front.
template <class Iterator>
class Range {
 public:
  Range(Iterator first, Iterator last) : first_(first), last_(last) {}

  Iterator begin() const { return first_; }
  Iterator end() const { return last_; }
  bool empty() const { return first_ == last_; }

 private:
  Iterator first_;
  Iterator last_;
};

}  // namespace millrace
