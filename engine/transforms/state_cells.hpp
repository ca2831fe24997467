#pragma once

#include <millrace/engine/base/range.hpp>
#include <millrace/engine/state/state_call.hpp>
#include <millrace/engine/transforms/combine_fn.hpp>

#include <map>
#include <set>

// The kinds of state that a DoFn can keep for each key and window. What a cell returns is valid until the cell changes
// or the call returns. An empty cell owns no memory.

namespace millrace {

namespace detail {

/// A cell of many values: `Stored` on the heap, or nothing.
template <class Stored>
class BoxedCell : public StateCell {
 public:
  bool empty() const { return !box_; }
  size_t size() const { return stored().size(); }
  void clear() {
    note_change();
    box_.reset();
  }

 protected:
  const Stored& stored() const {
    static const Stored none;
    return box_ ? *box_ : none;
  }
  /// For a change that leaves something in it.
  Stored& filled() {
    note_change();
    if (!box_) box_ = std::make_unique<Stored>();
    return *box_;
  }
  template <class Fn>
  void shrink(const Fn& remove) {
    if (!box_) return;
    remove(filled());
    if (box_->empty()) box_.reset();
  }

 private:
  friend CellAccess;
  static CoderSpec spec() { return Coder<Stored>::spec(); }
  void encode(Encoder& out) const { Coder<Stored>::encode(stored(), out); }
  void decode(Decoder& in) {
    filled();
    shrink([&](Stored& stored) { Coder<Stored>::decode(in, stored); });
  }

  std::unique_ptr<Stored> box_;
};

/// A cell of one value or none.
template <Element T>
class OptionalCell : public StateCell {
 public:
  bool empty() const { return !value_; }
  void clear() {
    note_change();
    value_.reset();
  }

 protected:
  const std::optional<T>& stored() const { return value_; }
  std::optional<T>& changed() {
    note_change();
    return value_;
  }

 private:
  friend CellAccess;
  static CoderSpec spec() { return Coder<T>::spec(); }
  void encode(Encoder& out) const { Coder<std::optional<T>>::encode(value_, out); }
  void decode(Decoder& in) { Coder<std::optional<T>>::decode(in, value_); }

  std::optional<T> value_;
};

}  // namespace detail

/// One value, or none.
template <Element T>
class ValueState : public detail::OptionalCell<T> {
 public:
  static constexpr std::string_view kKind = "value";

  const std::optional<T>& read() const { return this->stored(); }
  T read_or(T fallback) const { return read().value_or(std::move(fallback)); }
  void write(T value) { this->changed() = std::move(value); }
};

/// Ts combined by a CombineFn, which is default-constructed.
template <Element T, CombineFnOf<T> Fn>
class CombiningState : public detail::OptionalCell<detail::AccumulatorOf<Fn>> {
 public:
  static constexpr std::string_view kKind = "combining";

  void add(const T& value) {
    auto& accumulator = this->changed();
    if (!accumulator) accumulator = Fn().create();
    Fn().add(*accumulator, value);
  }
  /// When empty, the result of combining nothing.
  detail::CombinedBy<Fn> read() const {
    const auto& accumulator = this->stored();
    return accumulator ? result_of(*accumulator) : result_of(Fn().create());
  }

 private:
  static detail::CombinedBy<Fn> result_of(const detail::AccumulatorOf<Fn>& accumulator) {
    return detail::CombinedBy<Fn>(Fn().extract(accumulator));
  }
};

/// Values in the order in which they were added.
template <Element T>
class BagState : public detail::StateCell {
 public:
  static constexpr std::string_view kKind = "bag";

  bool empty() const { return values_.empty(); }
  size_t size() const { return values_.size(); }
  void clear() { take(); }
  void add(T value) {
    note_change();
    if (empty()) values_ = with_room();
    detail::Paging<T>::add(values_, std::move(value));
  }
  auto read() const { return Range(values_.begin(), values_.end()); }
  /// Moves the values out, and leaves it empty.
  Iterable<T> take() {
    if (!empty()) note_change();
    return std::exchange(values_, {});
  }

 private:
  friend detail::CellAccess;
  static CoderSpec spec() { return Coder<Iterable<T>>::spec(); }
  void encode(Encoder& out) const { Coder<Iterable<T>>::encode(values_, out); }
  void decode(Decoder& in) { Coder<Iterable<T>>::decode(in, values_); }

  /// Spares small values their first few reallocations.
  static Iterable<T> with_room() {
    constexpr size_t kFirstBytes = 64;
    std::vector<T> room;
    room.reserve(kFirstBytes / sizeof(T));
    return Iterable<T>(std::move(room));
  }

  Iterable<T> values_;
};

/// Keys, which have operator<, with a value each.
template <Element K, Element V>
class MapState : public detail::BoxedCell<std::map<K, V>> {
 public:
  static constexpr std::string_view kKind = "map";

  /// Null if the key is absent.
  const V* find(const K& key) const {
    const auto found = this->stored().find(key);
    return found == this->stored().end() ? nullptr : &found->second;
  }
  bool contains(const K& key) const { return find(key) != nullptr; }
  void put(K key, V value) { this->filled().insert_or_assign(std::move(key), std::move(value)); }
  void remove(const K& key) {
    this->shrink([&](auto& entries) { entries.erase(key); });
  }
  /// Pairs, in the order of their keys.
  auto read() const { return Range(this->stored().begin(), this->stored().end()); }
};

/// Distinct values, which have operator<.
template <Element T>
class SetState : public detail::BoxedCell<std::set<T>> {
 public:
  static constexpr std::string_view kKind = "set";

  bool contains(const T& value) const { return this->stored().contains(value); }
  /// False if it was there already.
  bool add(T value) { return this->filled().insert(std::move(value)).second; }
  void remove(const T& value) {
    this->shrink([&](auto& values) { values.erase(value); });
  }
  /// In order.
  auto read() const { return Range(this->stored().begin(), this->stored().end()); }
};

/// Values in the order of their timestamps, and for equal ones in the order in which they were added. It is read as
/// pairs of timestamp and value. A range holds `from` and not `to`.
template <Element T>
class OrderedListState : public detail::BoxedCell<std::multimap<Timestamp, T>> {
 public:
  static constexpr std::string_view kKind = "ordered list";

  void add(Timestamp timestamp, T value) {
    auto& entries = this->filled();
    entries.emplace_hint(entries.end(), timestamp, std::move(value));
  }
  auto read() const { return Range(this->stored().begin(), this->stored().end()); }
  auto read_range(Timestamp from, Timestamp to) const {
    return Range(this->stored().lower_bound(from), this->stored().lower_bound(std::max(from, to)));
  }
  void clear_range(Timestamp from, Timestamp to) {
    const auto range = read_range(from, to);
    this->shrink([&](auto& entries) { entries.erase(range.begin(), range.end()); });
  }
};

}  // namespace millrace
