#pragma once

#include <millrace/engine/base/arena.hpp>
#include <millrace/engine/coders/coders.hpp>
#include <millrace/engine/coders/text.hpp>
#include <millrace/engine/runtime/batch.hpp>

#include <algorithm>
#include <memory>

namespace millrace {

/// An owned array of slots whose type is erased. Slots stay constructed and are assigned over, so that the memory
/// inside them is recycled.
class Column {
 public:
  Column() = default;
  Column(const Column&) = delete;
  Column& operator=(const Column&) = delete;
  virtual ~Column() = default;

  /// Makes at least `count` slots, keeping the values there are, and returns the first.
  virtual void* reserve(size_t count) = 0;
  virtual const void* slots(size_t first) const = 0;
  /// Overwrites reserved slots from `first` on. Strings are copied into `arena`, or without one stay borrowed.
  virtual void assign(size_t first, const Batch& from, Selection rows, StringArena* arena) = 0;
  virtual void decode(size_t slot, Decoder& in, StringArena& arena) = 0;
};

/// All that the runtime knows about the elements of a PCollection.
class ElementType {
 public:
  ElementType() = default;
  ElementType(const ElementType&) = delete;
  ElementType& operator=(const ElementType&) = delete;
  virtual ~ElementType() = default;

  virtual CoderSpec coder() const = 0;
  virtual size_t slot_size() const = 0;
  virtual std::unique_ptr<Column> make_column() const = 0;
  virtual void encode(const Batch& batch, size_t row, Encoder& out) const = 0;
  /// For people: see append_text.
  virtual void print(const Batch& batch, size_t row, Encoder& out) const = 0;
};

/// What a PCollection can hold: a copyable value that owns its data and has a coder.
template <class T>
concept Element = std::semiregular<T> && Codable<T>;

template <Element T>
class TypedColumn : public Column {
 public:
  void* reserve(size_t count) override {
    if (count > capacity_) {
      const size_t capacity = std::max(count, 2 * capacity_);
      auto larger = std::make_unique<Slot<T>[]>(capacity);
      std::move(slots_.get(), slots_.get() + capacity_, larger.get());
      slots_ = std::move(larger);
      capacity_ = capacity;
    }
    return slots_.get();
  }
  const void* slots(size_t first) const override { return slots_.get() + first; }

  void assign(size_t first, const Batch& from, Selection rows, StringArena* arena) override {
    const Slot<T>* values = from.values<T>();
    Slot<T>* to = slots_.get() + first;
    if (rows.list == nullptr) {
      std::copy_n(values, rows.size, to);
    } else {
      for (size_t i = 0; i < rows.size; ++i) to[i] = values[rows.list[i]];
    }
    if constexpr (std::is_same_v<T, std::string>) {
      for (size_t i = 0; arena != nullptr && i < rows.size; ++i) to[i] = arena->store(to[i]);
    }
  }

  void decode(size_t slot, Decoder& in, StringArena& arena) override {
    if constexpr (std::is_same_v<T, std::string>) {
      slots_[slot] = arena.store(in.sized());
    } else {
      Coder<T>::decode(in, slots_[slot]);
    }
  }

 private:
  std::unique_ptr<Slot<T>[]> slots_;
  size_t capacity_ = 0;
};

template <Element T>
class TypedElement : public ElementType {
 public:
  CoderSpec coder() const override { return Coder<T>::spec(); }
  size_t slot_size() const override { return sizeof(Slot<T>); }
  std::unique_ptr<Column> make_column() const override { return std::unique_ptr<Column>(new TypedColumn<T>); }

  void encode(const Batch& batch, size_t row, Encoder& out) const override {
    if constexpr (std::is_same_v<T, std::string>) {
      out.sized(batch.values<T>()[row]);
    } else {
      Coder<T>::encode(batch.values<T>()[row], out);
    }
  }
  void print(const Batch& batch, size_t row, Encoder& out) const override {
    if constexpr (std::is_same_v<T, std::string>) {
      out.raw(batch.values<T>()[row]);
    } else {
      append_text(batch.values<T>()[row], out);
    }
  }
};

using ElementTypePtr = std::shared_ptr<const ElementType>;

template <Element T>
ElementTypePtr element_type() {
  return std::unique_ptr<const ElementType>(new TypedElement<T>);
}

}  // namespace millrace
