#pragma once

#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/state.hpp>

namespace millrace {

namespace detail {

/// Distinct times, which mostly come in rising order. It is saved as an OrderedListState<Unit>.
class TimeSetState : public StateCell {
 public:
  static constexpr std::string_view kKind = OrderedListState<Unit>::kKind;

  bool empty() const { return !times_; }
  /// Whether there is one from `from` on and before `to`.
  bool has_any(Timestamp from, Timestamp to) const;
  void add(Timestamp time);
  void clear_before(Timestamp limit);

 private:
  friend CellAccess;
  struct Times;
  struct Delete {
    void operator()(Times* times) const;
  };
  static CoderSpec spec();
  void encode(Encoder& out) const;
  void decode(Decoder& in);

  std::unique_ptr<Times, Delete> times_;
};

/// What one key remembers of the elements that were let through, in each time domain.
struct SeenInEventTime {
  ValueState<Timestamp> latest;
  /// The others. There are some only while the watermark is more than a horizon behind.
  TimeSetState earlier;
  EventTimer forget;

  /// Whether an element is no duplicate, in which case it is remembered.
  bool admit(Timestamp timestamp, const Window& window, Duration horizon) {
    const std::optional<Timestamp>& last = latest.read();
    return (!last || std::chrono::abs(timestamp - *last) >= horizon) && admit_apart(timestamp, window, horizon);
  }
  /// The same, for one that is not near the latest.
  bool admit_apart(Timestamp timestamp, const Window& window, Duration horizon);
  void on_timer(const FiredTimer& fired, const Window& window, Duration horizon);
  BOOST_DESCRIBE_CLASS(SeenInEventTime, (), (latest, earlier, forget), (), ())
};

struct SeenInProcessingTime {
  ProcessingTimer forget;

  bool admit(Timestamp timestamp, const Window& window, Duration horizon);
  static void on_timer(const FiredTimer& /*fired*/, const Window& /*window*/, Duration /*horizon*/) {}
  BOOST_DESCRIBE_CLASS(SeenInProcessingTime, (), (forget), (), ())
};

/// `Pair` is the element under its key, or the element as the key of a Unit.
template <class T, class Pair, class Seen>
struct KeepFirst {
  Duration horizon;

  void process(const Pair& pair, Timestamp timestamp, Window window, Seen& seen, Output<T>& out) const {
    if (!seen.admit(timestamp, window, horizon)) return;
    if constexpr (std::is_same_v<typename Pair::value_type, T>) {
      out(pair.value);
    } else {
      out(pair.key);
    }
  }
  void on_timer(const typename Pair::key_type& /*key*/, const FiredTimer& fired, Window window, Seen& seen) const {
    seen.on_timer(fired, window, horizon);
  }
};

template <class Seen, class KeyFn = Unit>
struct DeduplicateWith {
  Duration horizon;
  KeyFn key_of{};

  static const char* name() { return "Deduplicate"; }
  /// Elements are duplicates if `fn` gives equal keys for them.
  template <class Fn>
  DeduplicateWith<Seen, Fn> by(Fn fn) const {
    return {horizon, std::move(fn)};
  }

  template <class T>
    requires std::is_same_v<KeyFn, Unit> || FunctionOf<KeyFn, T>
  PCollection<T> expand(const PCollection<T>& input) const {
    if (horizon <= Duration(0)) input.builder().refuse("the horizon must be above zero");
    const auto pairs = input | named("AddKey", Map(pair_maker<T>()));
    return pairs | ParDo(KeepFirst<T, typename decltype(pairs)::value_type, Seen>{horizon});
  }

 private:
  template <class T>
  auto pair_maker() const {
    if constexpr (std::is_same_v<KeyFn, Unit>) {
      return [](const Slot<T>& element) { return KV<Slot<T>, Unit>{element}; };
    } else {
      using Element = typename ArgumentFor<KeyFn, T>::type;
      return [fn = key_of](Element element) {
        return KV<std::decay_t<ResultOf<KeyFn, T>>, std::decay_t<Element>>{fn(element), element};
      };
    }
  }
};

}  // namespace detail

/// Lets an element through at once, and leaves out its duplicates within a horizon and a window. Unlike Distinct it
/// works on endless input in the global window, in memory for one horizon's elements. `.by(fn)` compares keys, not
/// elements.
struct Deduplicate {
  /// A duplicate's timestamp is less than `horizon` from that of an element that was let through. An element that is
  /// behind the watermark may find its original forgotten.
  static detail::DeduplicateWith<detail::SeenInEventTime> in_event_time(Duration horizon) { return {horizon}; }
  /// A duplicate arrives within `horizon` of an element that was let through.
  static detail::DeduplicateWith<detail::SeenInProcessingTime> in_processing_time(Duration horizon) {
    return {horizon};
  }
};

}  // namespace millrace
