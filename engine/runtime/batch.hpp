#pragma once

#include <millrace/windowing/pane.hpp>
#include <millrace/windowing/window.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace millrace {

/// How a batch holds a T: as itself, except that a string is a view, followed by kPadding readable bytes.
template <class T>
using Slot = std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T>;

/// Some rows of a batch, in order: those in `list`, or without one all from 0.
struct Selection {
  const uint32_t* list = nullptr;
  size_t size = 0;

  static Selection all(size_t size) { return {nullptr, size}; }
  static Selection of(std::span<const uint32_t> rows) { return {rows.data(), rows.size()}; }
  size_t operator[](size_t i) const { return list != nullptr ? list[i] : i; }
};

/// A timestamp, window or pane for each row: one value for all of them, or a borrowed array.
template <class T>
class MetaColumn {
 public:
  MetaColumn() = default;
  MetaColumn(const T& value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  static MetaColumn of(const T* each) {
    MetaColumn column;
    column.each_ = each;
    return column;
  }

  bool is_uniform() const { return each_ == nullptr; }
  const T& operator[](size_t row) const { return each_ != nullptr ? each_[row] : value_; }
  /// The rows from `first` on.
  MetaColumn from(size_t first) const { return each_ != nullptr ? of(each_ + first) : *this; }

 private:
  const T* each_ = nullptr;
  T value_{};
};

/// Where the rows of a source's batch came from. Asked only when a record is rejected or fails the job.
class RecordOrigin {
 public:
  /// Such as "access.log:8899".
  virtual std::string place(size_t row) const = 0;
  /// The record as it was read.
  virtual std::string_view record(size_t row) const = 0;

 protected:
  ~RecordOrigin() = default;
};

struct Batch;

/// Which row of the batch before it each row was made from. Only an error follows it back to the origin.
struct Lineage {
  const Batch* parent = nullptr;
  /// The parent's row for row i is first + i, or with `rows` first + rows[i], or with `ends` first + the number of
  /// ends that are at most i.
  size_t first = 0;
  const uint32_t* rows = nullptr;
  std::span<const uint32_t> ends;
};

/// About a thousand elements on their way down a chain. It borrows everything, and is valid only during the push().
struct Batch {
  const void* slots = nullptr;
  size_t size = 0;
  MetaColumn<Timestamp> timestamps = Timestamp::min();
  /// Meaningless on an edge whose windows are not assigned yet: see WindowUse.
  MetaColumn<Window> windows;
  MetaColumn<PaneInfo> panes;
  Lineage lineage;
  const RecordOrigin* origin = nullptr;

  template <class T>
  const Slot<T>* values() const {
    return static_cast<const Slot<T>*>(slots);
  }
};

/// What batches are pushed into. Each instance belongs to one lane.
class Receiver {
 public:
  Receiver() = default;
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  virtual ~Receiver() = default;

  /// The batch is never empty.
  virtual void push(const Batch& batch) = 0;
};

}  // namespace millrace
