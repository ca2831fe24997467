#pragma once

#include <millrace/engine/base/iterable.hpp>
#include <millrace/engine/coders/bytes.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

/// What coders need to know of containers. Most are recognised by their members, so their headers are not needed here.
namespace millrace::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// An optional that one null can stand for: not an optional of an optional.
template <class T>
concept Nullable = is_optional<T> && !is_optional<typename T::value_type>;

template <class T>
inline constexpr bool is_array = false;
template <class T, size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

template <class T>
inline constexpr bool is_iterable = false;
template <class T>
inline constexpr bool is_iterable<Iterable<T>> = true;

template <class T>
concept Sequence = !std::same_as<T, typename T::value_type> && requires(T& values) {
  values.emplace_back();
  values.resize(0);
};

template <class T>
concept Associative = requires(T& values, typename T::value_type& value) {
  typename T::key_type;
  values.insert(value);
};

template <class T>
concept MapLike = Associative<T> && requires { typename T::mapped_type; };

template <class T>
concept Unordered = requires { typename T::hasher; };

template <class T>
concept Collection = Sequence<T> || Associative<T> || is_array<T> || is_iterable<T>;

template <class T>
struct ItemOf {
  using Type = typename T::value_type;
};
template <MapLike T>
struct ItemOf<T> {
  using Type = std::pair<typename T::key_type, typename T::mapped_type>;
};
/// What a collection holds, in a form that can be written to.
template <class T>
using Item = typename ItemOf<T>::Type;

/// Replaces the contents of `values`: while more() is true, fill(item) overwrites one more item. Memory grows only as
/// items arrive. Returns false if there were too many or too few for a std::array, or if a map got a key twice.
template <Collection T, class More, class Fill>
bool refill(T& values, More&& more, Fill&& fill) {
  if constexpr (is_array<T>) {
    for (auto& item : values) {
      if (!more()) return false;
      fill(item);
    }
    return !more();
  } else if constexpr (is_iterable<T>) {
    std::vector<Item<T>> items;
    refill(items, more, fill);
    values = T(std::move(items));
  } else if constexpr (Sequence<T> && requires { requires std::same_as<decltype(values[0]), Item<T>&>; }) {
    size_t count = 0;
    for (; more(); ++count) fill(count < values.size() ? values[count] : values.emplace_back());
    values.resize(count);
  } else {
    for (values.clear(); more();) {
      Item<T> item{};
      fill(item);
      const size_t before = values.size();
      values.insert(values.end(), std::move(item));
      if (MapLike<T> && values.size() == before) return false;
    }
  }
  return true;
}

/// Starts Beam's iterable encoding.
void encode_count(size_t count, Encoder& out);

/// Walks Beam's iterable encoding: a count, or -1 and then counted blocks. Call it before decoding each item.
class ItemCursor {
 public:
  explicit ItemCursor(Decoder& in);

  /// Whether another item follows.
  bool operator()() {
    if (left_ == 0 && !(in_blocks_ && next_block())) return false;
    --left_;
    return true;
  }

  /// Allows the blocks to end with a token for fetching the rest, as in a state-backed iterable, and keeps it there.
  void accept_token(std::optional<std::string_view>& token) { token_ = &token; }

 private:
  bool next_block();
  void expect(uint64_t count);

  Decoder& in_;
  uint64_t left_ = 0;
  bool in_blocks_ = false;
  std::optional<std::string_view>* token_ = nullptr;
};

/// Decodes an iterable, with `decode(in, item)` for each item.
template <Collection T, class Decode>
void decode_items(Decoder& in, T& values, Decode decode) {
  if (!refill(values, ItemCursor(in), [&](Item<T>& item) { decode(in, item); })) {
    Decoder::fail("an array has the wrong length, or a map has a key twice");
  }
}

}  // namespace millrace::detail
