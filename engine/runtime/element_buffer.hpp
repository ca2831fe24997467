#pragma once

#include <millrace/engine/runtime/column.hpp>

#include <vector>

namespace millrace {

/// An owned MetaColumn, which stays one value for as long as all that it is given are equal.
template <class T>
class MetaBuffer {
 public:
  /// `size` is the number of rows before these.
  void append(size_t size, const MetaColumn<T>& from, Selection rows) {
    if (size == 0) {
      each_.clear();
      value_ = from[rows[0]];
    }
    if (each_.empty()) {
      if (from.is_uniform() && from[0] == value_) return;
      each_.assign(size, value_);
    }
    if (from.is_uniform()) {
      each_.insert(each_.end(), rows.size, from[0]);
    } else if (rows.list == nullptr) {
      each_.insert(each_.end(), &from[0], &from[0] + rows.size);
    } else {
      each_.resize(size + rows.size);
      for (size_t i = 0; i < rows.size; ++i) each_[size + i] = from[rows.list[i]];
    }
  }
  MetaColumn<T> column() const { return each_.empty() ? MetaColumn<T>(value_) : MetaColumn<T>::of(each_.data()); }

 private:
  std::vector<T> each_;
  T value_{};
};

/// Copies of elements with their timestamps, windows and panes, for a stage that keeps them past the push().
class ElementBuffer {
 public:
  explicit ElementBuffer(const ElementType& type) : type_(&type), column_(type.make_column()) {}

  void append(const Batch& from, Selection rows);
  void append(const Batch& from) { append(from, Selection::all(from.size)); }
  /// Keeps the memory.
  void clear();

  size_t size() const { return size_; }
  /// Roughly: memory that values own outside their slots is counted only for plain strings.
  size_t bytes() const { return (size_ * type_->slot_size()) + arena_.stored(); }
  /// Valid until the next append() or clear().
  Batch batch(size_t first, size_t count) const;
  Batch batch() const { return batch(0, size_); }

 private:
  const ElementType* type_;
  std::unique_ptr<Column> column_;
  StringArena arena_;
  size_t size_ = 0;
  MetaBuffer<Timestamp> timestamps_;
  MetaBuffer<Window> windows_;
  MetaBuffer<PaneInfo> panes_;
};

}  // namespace millrace
