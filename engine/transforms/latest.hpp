#pragma once

#include <millrace/engine/transforms/min_max.hpp>

namespace millrace {

namespace detail {

struct LatestChoice {
  struct Later {
    template <class Stamped>
    bool operator()(const Stamped& a, const Stamped& b) const {
      return a.key != b.key ? a.key > b.key : AscendingIfOrdered()(b.value, a.value);
    }
  };

  template <class Stamped>
  struct Fn : MinFn<Stamped, Later> {
    std::optional<typename Stamped::value_type> extract(const std::optional<Stamped>& latest) const {
      if (!latest) return std::nullopt;
      return latest->value;
    }
  };

  template <class Stamped>
  Fn<Stamped> of() const {
    return {};
  }
};

struct LatestGlobally {
  static const char* name() { return "Latest"; }
  LatestGlobally without_defaults() const { return *this; }

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    const auto stamp = [](const Slot<T>& element, Timestamp time, Output<KV<Timestamp, T>>& out) {
      out(PairOf<Timestamp, const Slot<T>&>{time, element});
    };
    return PresentGlobally<LatestChoice>().expand(input | named("Stamp", ParDo(stamp)));
  }
};

struct LatestPerKey {
  static const char* name() { return "Latest"; }

  template <class K, class V>
  PCollection<KV<K, V>> expand(const PCollection<KV<K, V>>& input) const {
    const auto stamp = [](const KV<K, V>& pair, Timestamp time, Output<KV<K, KV<Timestamp, V>>>& out) {
      out(PairOf<const K&, PairOf<Timestamp, const V&>>{pair.key, {time, pair.value}});
    };
    return PresentPerKey<LatestChoice>().expand(input | named("Stamp", ParDo(stamp)));
  }
};

}  // namespace detail

/// The element or value with the latest event time. Of several, the greatest if they have an operator<, else any. No
/// input gives no output.
struct Latest {
  static detail::LatestGlobally globally() { return {}; }
  static detail::LatestPerKey per_key() { return {}; }
};

}  // namespace millrace
