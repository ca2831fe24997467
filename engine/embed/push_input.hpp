#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

#include <exception>
#include <functional>
#include <span>

namespace millrace {

/// When a push is complete.
enum class Ack : uint8_t {
  /// Its elements are queued, and the queue has room for more. A crash, a failure or a cancel may still lose them.
  queued,
  /// They are also in a checkpoint that is on disk.
  durable,
};

/// A push that was refused, or that the job ended too early to complete. The text says which.
class PushError : public Error {
 public:
  using Error::Error;
};

/// Learns that a push is complete, or gets its PushError. It is called exactly once, on the pushing thread or on one of
/// the job's, so it must not wait.
using PushHandler = std::function<void(std::exception_ptr)>;

namespace detail {

class PushQueue;

/// A PushInput, types erased. Values are arrays of slots.
class AnyPushInput {
 public:
  AnyPushInput(ElementTypePtr type, size_t capacity);

  void push(const void* slots, size_t size, Ack ack) const;
  bool try_push(const void* slots, size_t size) const;
  void push_async(const void* slots, size_t size, Ack ack, PushHandler handler) const;
  void advance_watermark(Timestamp watermark) const;
  AnyCollection define(GraphBuilder& builder) const;

 private:
  std::shared_ptr<PushQueue> queue_;
};

/// Sets the timestamps, and leaves the watermark as it is.
AnyCollection with_pushed_times(const AnyCollection& input, RowFunctionMaker maker);

}  // namespace detail

/// An endless PCollection of what the host pushes in: docs/embedding.md. Apply it to a pipeline, and keep it. Copies
/// share one queue, and any thread may use them. The elements of one push stay together and in order, and a checkpoint
/// has all of them or none.
///
/// It takes elements until its job drains, stops or ends, and again when a pipeline that has it is run anew.
template <Element T>
class PushInput {
 public:
  static constexpr size_t kDefaultCapacity = 32768;

  /// Pushes are held back while `capacity` elements wait. A string counts once more for each KiB.
  explicit PushInput(size_t capacity = kDefaultCapacity) : input_(element_type<T>(), capacity) {}

  /// Waits until the push is complete. Throws PushError.
  void push(const Slot<T>& value, Ack ack = Ack::queued) const { input_.push(&value, 1, ack); }
  void push(std::span<const T> values, Ack ack = Ack::queued) const {
    input_.push(slots_of(values).data(), values.size(), ack);
  }

  /// Returns false, and takes nothing, if the queue is full. Throws PushError.
  [[nodiscard]] bool try_push(const Slot<T>& value) const { return input_.try_push(&value, 1); }
  [[nodiscard]] bool try_push(std::span<const T> values) const {
    return input_.try_push(slots_of(values).data(), values.size());
  }

  /// Copies the elements into the queue, full or not, and returns. Memory is bounded if callers await their handlers.
  void push_async(const Slot<T>& value, Ack ack, PushHandler handler) const {
    input_.push_async(&value, 1, ack, std::move(handler));
  }
  void push_async(std::span<const T> values, Ack ack, PushHandler handler) const {
    input_.push_async(slots_of(values).data(), values.size(), ack, std::move(handler));
  }

  static const char* name() { return "PushInput"; }
  /// Its elements have no event time: apply WithTimestamps or WithArrivalTime, or use timed_by().
  PCollection<T> expand(const PBegin& begin) const { return PCollection<T>(input_.define(begin.builder())); }

  /// For a host that knows how far its input has got: a transform to apply in place of this one. `fn` gives each
  /// element's event time, and only advance_watermark() moves the watermark.
  template <class Fn>
    requires detail::FunctionOf<Fn, T> && std::is_convertible_v<detail::ResultOf<Fn, T>, Timestamp>
  auto timed_by(Fn fn) const {
    return Timed{*this, {detail::row_function<T, Timestamp>(std::make_shared<const Fn>(std::move(fn)))}};
  }
  /// No element before `watermark` is still to be pushed. It never overtakes an earlier push, nor goes back.
  void advance_watermark(Timestamp watermark) const { input_.advance_watermark(watermark); }

 private:
  struct EventTime {
    detail::RowFunctionMaker time;

    PCollection<T> expand(const PCollection<T>& input) const {
      return PCollection<T>(detail::with_pushed_times(input, time));
    }
  };
  struct Timed {
    PushInput input;
    EventTime event_time;

    static const char* name() { return "TimedInput"; }
    PCollection<T> expand(const PBegin& begin) const { return begin | input | event_time; }
  };

  static auto slots_of(std::span<const T> values) {
    if constexpr (std::is_same_v<Slot<T>, T>) {
      return values;
    } else {
      return std::vector<Slot<T>>(values.begin(), values.end());
    }
  }

  detail::AnyPushInput input_;
};

}  // namespace millrace
