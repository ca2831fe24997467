#pragma once

#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/state/accumulators.hpp>
#include <millrace/engine/transforms/values.hpp>

namespace millrace {

/// Combines Ts in four steps, which may run in different processes. They must be associative and commutative:
///
///   Accumulator create() const;
///   void add(Accumulator& into, const T& value) const;
///   void merge(Accumulator& into, const Accumulator& other) const;
///   Result extract(const Accumulator& accumulator) const;
///
/// One that only collects its values can say `static constexpr bool kKeepsEveryValue = true`, and is then not run
/// before the exchange, where it would save nothing.
template <class Fn, class T>
concept CombineFnOf = requires(const Fn& fn, const T& value, decltype(fn.create()) accumulator) {
  requires Element<decltype(accumulator)>;
  fn.add(accumulator, value);
  fn.merge(accumulator, std::as_const(accumulator));
  requires Element<detail::Owned<decltype(fn.extract(std::as_const(accumulator)))>>;
};

namespace detail {

template <class Fn>
using AccumulatorOf = decltype(std::declval<const Fn&>().create());
template <class Fn>
using CombinedBy = Owned<decltype(std::declval<const Fn&>().extract(std::declval<const AccumulatorOf<Fn>&>()))>;

/// How an element splits into the key that it is grouped by and the value that is combined.
template <class Pair>
struct KeyAndValue {
  using Input = Pair;
  using KeyType = typename Pair::key_type;
  static constexpr auto read_keys = &read_kv_keys<Pair>;
  const auto& value(const Pair& pair) const { return pair.value; }
};
template <class T>
struct OnlyKey {
  using Input = T;
  using KeyType = T;
  static constexpr auto read_keys = &read_whole_keys<T>;
  Unit value(const Slot<T>& /*element*/) const { return {}; }
};
template <class T, bool kViewWillDo>
struct OnlyValue {
  using Input = T;
  using KeyType = Unit;
  static constexpr auto read_keys = nullptr;
  const auto& value(const Slot<T>& element) { return argument(element); }

  Argument<T, kViewWillDo> argument;
};

/// Arrays up to this size are taken to be in the processor's cache.
inline constexpr size_t kCachedBytes = size_t{32} << 10;

inline void prefetch_cells(const void* cells, size_t cell_size, const uint32_t* ids, size_t count) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) __builtin_prefetch(static_cast<const char*>(cells) + (ids[i] * cell_size), 1);
}

template <class Parts, class Fn>
class TypedAccumulators final : public Accumulators {
  using In = typename Parts::Input;
  using Accumulator = AccumulatorOf<Fn>;

 public:
  using Result = KV<typename Parts::KeyType, CombinedBy<Fn>>;

  explicit TypedAccumulators(const Fn& fn) : fn_(fn) {}

  std::unique_ptr<Accumulators> clone() const override {
    return std::unique_ptr<Accumulators>(new TypedAccumulators(*this));
  }

  void grow(size_t count) override {
    while (cells_.size() < count) cells_.push_back({fn_.create()});
  }
  void reset(Selection ids) override {
    for (size_t i = 0; i < ids.size; ++i) {
      [[maybe_unused]] const Accumulator old = std::exchange(cells_[ids[i]].value, fn_.create());
    }
  }

  void add(const Batch& batch, Selection rows, const uint32_t* ids) override {
    const Slot<In>* values = batch.values<In>();
    Cell* cells = cells_.data();
    if (cells_.size() * sizeof(Cell) > kCachedBytes) prefetch_cells(cells, sizeof(Cell), ids, rows.size);
    for (size_t i = 0; i < rows.size; ++i) fn_.add(cells[ids[i]].value, parts_.value(values[rows[i]]));
  }
  void add_to(uint32_t id, const Batch& batch, Selection rows) override {
    const Slot<In>* values = batch.values<In>();
    Accumulator local = std::move(cells_[id].value);
    for (size_t i = 0; i < rows.size; ++i) fn_.add(local, parts_.value(values[rows[i]]));
    cells_[id].value = std::move(local);
  }
  void merge(const Accumulators& from, Selection rows, const uint32_t* ids) override {
    const Cell* others = static_cast<const TypedAccumulators&>(from).cells_.data();
    for (size_t i = 0; i < rows.size; ++i) fn_.merge(cells_[ids[i]].value, others[rows[i]].value);
  }

  void emit(const Key* keys, const uint32_t* ids, size_t count, After after, Outlet& out) override {
    for (size_t i = 0; i < count; ++i) {
      Result& result = out.add<Result>();
      KeyCodec<typename Parts::KeyType>::unpack(keys[i], result.key);
      Accumulator& accumulator = cells_[ids[i]].value;
      if (!std::is_trivially_copyable_v<Accumulator> && after == After::discard) {
        assign_owned(result.value, fn_.extract(std::move(accumulator)));
      } else {
        assign_owned(result.value, fn_.extract(std::as_const(accumulator)));
      }
    }
  }

  CoderSpec coder() const override { return Coder<KV<typename Parts::KeyType, Accumulator>>::spec(); }
  void encode(uint32_t id, Encoder& out) const override { Coder<Accumulator>::encode(cells_[id].value, out); }
  void decode(uint32_t id, Decoder& in) override { Coder<Accumulator>::decode(in, cells_[id].value); }

 private:
  struct Cell {
    Accumulator value;
  };

  [[no_unique_address]] Fn fn_;
  [[no_unique_address]] Parts parts_;
  LargeVector<Cell> cells_;
};

}  // namespace detail

}  // namespace millrace
