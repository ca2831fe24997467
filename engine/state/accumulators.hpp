#pragma once

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/state/key_codec.hpp>

#include <functional>
#include <memory>

namespace millrace {

/// A CombineFn with an array of its accumulators, types erased: the payload beside a KeyIndex. Calls take many ids at
/// once, so that the loop around the user's function is inlined. An id may appear several times in a call.
class Accumulators {
 public:
  /// Whether an accumulator is needed after it has been emitted. One that is not may be moved from.
  enum class After : uint8_t { keep, discard };

  Accumulators() = default;
  Accumulators& operator=(const Accumulators&) = delete;
  virtual ~Accumulators() = default;

  virtual std::unique_ptr<Accumulators> clone() const = 0;
  /// Adds fresh accumulators until there are `count`.
  virtual void grow(size_t count) = 0;
  /// Makes these fresh again, and frees what they held.
  virtual void reset(Selection ids) = 0;

  /// Adds element rows[i] to accumulator ids[i].
  virtual void add(const Batch& batch, Selection rows, const uint32_t* ids) = 0;
  /// Adds them all to one accumulator.
  virtual void add_to(uint32_t id, const Batch& batch, Selection rows) = 0;
  /// Merges accumulator rows[i] of `from`, which may be this, into another one, ids[i].
  virtual void merge(const Accumulators& from, Selection rows, const uint32_t* ids) = 0;
  /// Adds KV{keys[i], result of accumulator ids[i]} to a stamped outlet.
  virtual void emit(const Key* keys, const uint32_t* ids, size_t count, After after, Outlet& out) = 0;

  /// Of a KV of key and accumulator.
  virtual CoderSpec coder() const = 0;
  virtual void encode(uint32_t id, Encoder& out) const = 0;
  virtual void decode(uint32_t id, Decoder& in) = 0;

 protected:
  Accumulators(const Accumulators&) = default;
};

/// A GroupByKey or a Combine, types erased.
struct Reduction {
  /// Null if all elements have one key, Unit.
  KeyReader read_keys = nullptr;
  /// Holds none; clone() it.
  std::shared_ptr<const Accumulators> prototype;
  /// Whether accumulators are smaller than what went into them, so that combining before the exchange can pay.
  bool shrinks = true;
};

}  // namespace millrace
