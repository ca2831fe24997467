#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/runtime/sharing.hpp>

#include <vector>

namespace millrace {

template <class T>
struct Timestamped {
  T value;
  Timestamp timestamp;
};

namespace detail {

/// A TestStream's events, types erased.
class TestScript {
 public:
  explicit TestScript(ElementTypePtr type) : type_(std::move(type)) {}

  /// Starts an event of elements, to which add_element() adds.
  void begin_elements();
  void add_element(const void* slot, Timestamp timestamp);
  void advance_watermark(Timestamp watermark);
  void advance_clock(Duration by);
  AnyCollection define(GraphBuilder& builder) const;

 private:
  class Player;
  using Event = ScriptSharing::Event;

  ElementTypePtr type_;
  std::vector<Event> events_;
  Timestamp watermark_ = Timestamp::min();
  Timestamp clock_;
};

}  // namespace detail

/// An endless input that plays a script. Each event has had all its effects before the next is played. The job's
/// processing time starts at 0 and moves only as the script says. After the last event the watermark goes to the end of
/// time.
template <Element T>
class TestStream {
 public:
  /// The elements arrive together.
  TestStream& add_elements(const std::vector<Timestamped<T>>& elements) {
    script_.begin_elements();
    for (const Timestamped<T>& element : elements) {
      const Slot<T>& slot = element.value;
      script_.add_element(&slot, element.timestamp);
    }
    return *this;
  }
  TestStream& add_element(const T& value, Timestamp timestamp) { return add_elements({{value, timestamp}}); }
  /// Throws GraphError if that is backwards.
  TestStream& advance_watermark_to(Timestamp watermark) {
    script_.advance_watermark(watermark);
    return *this;
  }
  TestStream& advance_processing_time(Duration by) {
    script_.advance_clock(by);
    return *this;
  }

  PCollection<T> expand(const PBegin& begin) const { return PCollection<T>(script_.define(begin.builder())); }

 private:
  detail::TestScript script_{element_type<T>()};
};

}  // namespace millrace
