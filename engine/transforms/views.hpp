#pragma once

#include <millrace/engine/base/range.hpp>
#include <millrace/engine/state/key_codec.hpp>
#include <millrace/engine/state/key_index.hpp>

#include <optional>
#include <vector>

// What a DoFn sees of a side input: its contents for the window of the element in hand. Take a view by const reference.
// It, and what it returns, is valid until the call returns.

namespace millrace {

namespace detail {

/// One window of a side input. It changes only in its stage's turn; in between, all lanes read it.
class ViewContents {
 public:
  ViewContents() = default;
  ViewContents(const ViewContents&) = delete;
  ViewContents& operator=(const ViewContents&) = delete;
  virtual ~ViewContents() = default;

  virtual void add(const Batch& batch, Selection rows) = 0;
};

[[noreturn]] void refuse_singleton(bool has_several);
[[noreturn]] void refuse_repeated_key(std::string_view key);
[[noreturn]] void refuse_missing_key(std::string_view key);

/// A word, or a struct of nothing but words. Two are equal if their bytes are, so a look-up need not encode one.
template <class K>
inline constexpr bool is_plain_key = KeyCodec<K>::kIsWord;
template <Record K>
  requires std::is_trivially_copyable_v<K> && Described<K>
inline constexpr bool is_plain_key<K> = []<class... Part>(std::tuple<Part...>*) {
  return (std::is_integral_v<Part> && ...) && (sizeof(Part) + ... + 0) == sizeof(K);
}(static_cast<typename Parts<K>::Types*>(nullptr));

/// The keys of a map or multimap.
class ViewIndex {
 public:
  size_t size() const { return index_.size(); }
  /// The id of each row's key, valid until the next call. New keys count up from size().
  template <class K, class V>
  const uint32_t* insert(const Batch& batch, Selection rows) {
    if constexpr (is_plain_key<K>) {
      return insert(&read_plain_keys<K, V>, batch, rows);
    } else {
      return insert(&read_kv_keys<KV<K, V>>, batch, rows);
    }
  }

  template <class K>
  std::optional<uint32_t> find(const Slot<K>& value) const {
    const Key key = pack<K>(value);
    return index_.find(key, key.hash());
  }
  /// The same for a plain key, given the cells that hold the keys by id.
  template <class K, class Cell>
  std::optional<uint32_t> find_in(const Cell* cells, const K& value) const {
    return index_.find_if(pack<K>(value).hash(),
                          [&](uint32_t id) { return std::memcmp(&cells[id].key, &value, sizeof(K)) == 0; });
  }

 private:
  const uint32_t* insert(KeyReader read_keys, const Batch& batch, Selection rows);
  template <class K, class V>
  static void read_plain_keys(const Batch& batch, KeyColumn& keys) {
    keys.add(batch.size, [pairs = batch.values<KV<K, V>>()](size_t row) { return pack<K>(pairs[row].key); });
  }
  template <class K>
  static Key pack(const Slot<K>& value) {
    if constexpr (std::is_same_v<K, std::string>) {
      return Key::of(value);
    } else if constexpr (is_plain_key<K>) {
      return Key::of({reinterpret_cast<const char*>(&value), sizeof value});
    } else {
      return KeyCodec<K>::pack(value, cleared_scratch());
    }
  }
  static KeyColumn& cleared_scratch();

  KeyIndex index_;
};

template <class T>
std::string text_of(const T& value) {
  Encoder text;
  append_text(value, text);
  return std::string(text.view());
}

}  // namespace detail

/// The one value of a window. A value from a later pane of a grouping replaces it.
template <Element T>
class SingletonView final : public detail::ViewContents {
 public:
  explicit SingletonView(std::optional<T> fallback = std::nullopt) : value_(std::move(fallback)) {}

  /// Throws if the window has several values, or none and the view has no default.
  const T& get() const {
    if (!value_ || has_several_) [[unlikely]]
      detail::refuse_singleton(has_several_);
    return *value_;
  }
  const T& operator*() const { return get(); }
  const T* operator->() const { return &get(); }

 private:
  void add(const Batch& batch, Selection rows) override {
    for (size_t i = 0; i < rows.size; ++i) {
      const int64_t pane = batch.panes[rows[i]].index;
      has_several_ |= pane <= pane_;
      pane_ = pane;
      value_.emplace(batch.values<T>()[rows[i]]);
    }
  }

  std::optional<T> value_;
  int64_t pane_ = -1;
  bool has_several_ = false;
};

/// All the values of a window. Those of one file or partition are in the order in which they were read.
template <Element T>
class IterableView final : public detail::ViewContents {
 public:
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }

 private:
  void add(const Batch& batch, Selection rows) override {
    for (size_t i = 0; i < rows.size; ++i) values_.emplace_back(batch.values<T>()[rows[i]]);
  }

  std::vector<T> values_;
};

/// One value for each key. A key that comes twice fails the job, unless it comes in a later pane of a grouping, which
/// replaces its value. String keys are looked up by std::string_view.
template <Element K, Element V>
class MapView final : public detail::ViewContents {
 public:
  /// Null if the key is absent.
  const V* find(const Slot<K>& key) const {
    if constexpr (kHoldsKeys) {
      return value_of(index_.find_in(values_.data(), key));
    } else {
      return value_of(index_.find<K>(key));
    }
  }
  bool contains(const Slot<K>& key) const { return find(key) != nullptr; }
  /// Throws BadRecord if the key is absent.
  const V& at(const Slot<K>& key) const {
    const V* value = find(key);
    if (value == nullptr) [[unlikely]]
      detail::refuse_missing_key(detail::text_of(K(key)));
    return *value;
  }
  size_t size() const { return index_.size(); }
  bool empty() const { return size() == 0; }

 private:
  static constexpr bool kHoldsKeys = detail::is_plain_key<K>;
  struct Cell {
    [[no_unique_address]] std::conditional_t<kHoldsKeys, K, Unit> key;
    V value;
  };

  const V* value_of(std::optional<uint32_t> id) const { return id ? &values_[*id].value : nullptr; }

  void add(const Batch& batch, Selection rows) override {
    const uint32_t* ids = index_.insert<K, V>(batch, rows);
    values_.resize(index_.size());
    panes_.resize(index_.size(), -1);
    for (size_t i = 0; i < rows.size; ++i) {
      const KV<K, V>& entry = batch.values<KV<K, V>>()[rows[i]];
      const int64_t pane = batch.panes[rows[i]].index;
      if (pane <= std::exchange(panes_[ids[i]], pane)) detail::refuse_repeated_key(detail::text_of(entry.key));
      if constexpr (kHoldsKeys) values_[ids[i]].key = entry.key;
      values_[ids[i]].value = entry.value;
    }
  }

  detail::ViewIndex index_;
  LargeVector<Cell> values_;
  std::vector<int64_t> panes_;
};

/// Any number of values for each key.
template <Element K, Element V>
class MultimapView final : public detail::ViewContents {
 public:
  /// Empty if the key is absent.
  Range<typename std::vector<V>::const_iterator> get(const Slot<K>& key) const {
    const std::optional<uint32_t> id = index_.find<K>(key);
    const std::vector<V>& values = id ? values_[*id] : none_;
    return {values.begin(), values.end()};
  }
  bool contains(const Slot<K>& key) const { return index_.find<K>(key).has_value(); }
  /// The number of keys.
  size_t size() const { return index_.size(); }
  bool empty() const { return size() == 0; }

 private:
  void add(const Batch& batch, Selection rows) override {
    const uint32_t* ids = index_.insert<K, V>(batch, rows);
    values_.resize(index_.size());
    for (size_t i = 0; i < rows.size; ++i) values_[ids[i]].push_back(batch.values<KV<K, V>>()[rows[i]].value);
  }

  detail::ViewIndex index_;
  std::vector<std::vector<V>> values_;
  std::vector<V> none_;
};

}  // namespace millrace
