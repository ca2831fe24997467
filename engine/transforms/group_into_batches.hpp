#pragma once

#include <millrace/engine/transforms/state.hpp>

namespace millrace {

namespace detail {

template <class K, class V>
struct MakeBatches {
  struct State {
    BagState<V> values;
    ProcessingTimer deadline;
    BOOST_DESCRIBE_CLASS(State, (), (values, deadline), (), ())
  };
  using Batches = Output<KV<K, Iterable<V>>>;

  size_t size;
  std::optional<Duration> max_buffering;

  void process(const KV<K, V>& element, State& state, Batches& out) const {
    if (max_buffering && state.values.empty()) state.deadline.set_relative(*max_buffering);
    state.values.add(element.value);
    if (state.values.size() >= size) flush(element.key, state, out);
  }
  void on_timer(const K& key, State& state, Batches& out) const { flush(key, state, out); }
  void on_window_expiration(const K& key, State& state, Batches& out) const { flush(key, state, out); }

  static void flush(const K& key, State& state, Batches& out) {
    state.deadline.clear();
    out(KV<K, Iterable<V>>{key, state.values.take()});
  }
};

}  // namespace detail

/// For each key and window, its values in read order, in batches of a given size. What is left goes out as a smaller
/// batch when the window expires.
class GroupIntoBatches {
 public:
  static GroupIntoBatches of_size(int64_t size) { return {size, std::nullopt}; }
  /// A batch also goes out once its first value has waited this long, in processing time.
  GroupIntoBatches with_max_buffering_duration(Duration duration) const { return {size_, duration}; }

  template <class K, class V>
  PCollection<KV<K, Iterable<V>>> expand(const PCollection<KV<K, V>>& input) const {
    if (size_ < 1) input.builder().refuse("the size of a batch must be at least 1");
    if (max_buffering_ && *max_buffering_ <= Duration(0)) {
      input.builder().refuse("with_max_buffering_duration() must be above zero");
    }
    return ParDo(detail::MakeBatches<K, V>{static_cast<size_t>(size_), max_buffering_}).expand(input);
  }

 private:
  GroupIntoBatches(int64_t size, std::optional<Duration> max_buffering) : size_(size), max_buffering_(max_buffering) {}

  int64_t size_;
  std::optional<Duration> max_buffering_;
};

}  // namespace millrace
