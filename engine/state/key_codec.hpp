#pragma once

#include <millrace/engine/runtime/column.hpp>
#include <millrace/engine/state/key.hpp>

#include <functional>

namespace millrace {

/// How the embedded engine turns a K into a Key and back: a string is its bytes, an integer its eight, Unit none, and
/// anything else what its coder writes.
template <Element K>
struct KeyCodec {
  static constexpr bool kIsWord = (std::is_integral_v<K> || std::is_enum_v<K>) && sizeof(K) <= sizeof(uint64_t);

  /// A long string stays borrowed. Other long keys are kept in `column`.
  static Key pack(const K& value, KeyColumn& column) {
    if constexpr (kIsWord) {
      return Key::of_word(static_cast<uint64_t>(value));
    } else if constexpr (std::is_same_v<K, std::string>) {
      return Key::of(value);
    } else if constexpr (std::is_same_v<K, Unit>) {
      return Key::of({});
    } else {
      column.scratch().clear();
      Coder<K>::encode(value, column.scratch());
      return column.keep(column.scratch().view());
    }
  }

  static void unpack(const Key& key, K& value) {
    if constexpr (kIsWord) {
      value = static_cast<K>(key.low);
    } else if constexpr (std::is_same_v<K, std::string>) {
      value.assign(key.bytes());
    } else if constexpr (!std::is_same_v<K, Unit>) {
      Decoder in(key.bytes());
      Coder<K>::decode(in, value);
    }
  }
};

/// Appends the key of each row of a batch to a column. Lanes call it concurrently.
using KeyReader = std::function<void(const Batch& batch, KeyColumn& keys)>;

/// A KeyReader for KVs.
template <class Pair>
void read_kv_keys(const Batch& batch, KeyColumn& keys) {
  const Pair* pairs = batch.values<Pair>();
  keys.add(batch.size, [&](size_t row) { return KeyCodec<typename Pair::key_type>::pack(pairs[row].key, keys); });
}

/// A KeyReader for elements that are their own key.
template <class T>
void read_whole_keys(const Batch& batch, KeyColumn& keys) {
  const Slot<T>* values = batch.values<T>();
  if constexpr (std::is_same_v<T, std::string>) {
    keys.add_padded(values, batch.size);
  } else {
    keys.add(batch.size, [&](size_t row) { return KeyCodec<T>::pack(values[row], keys); });
  }
}

}  // namespace millrace
