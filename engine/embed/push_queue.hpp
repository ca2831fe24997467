#pragma once

#include <millrace/engine/embed/push_input.hpp>

#include <deque>
#include <mutex>

namespace millrace::detail {

/// What lies between the threads that push and the stage that reads. It outlives jobs, and serves one at a time.
/// Handlers are called without its lock, and every one of them is called.
class PushQueue {
 public:
  struct Chunk {
    explicit Chunk(const ElementType& type) : elements(type) {}

    ElementBuffer elements;
    /// Its share of the capacity.
    uint64_t weight = 0;
    /// Holds once its elements have been read.
    Timestamp watermark = Timestamp::min();
  };
  using Chunks = std::deque<std::unique_ptr<Chunk>>;

  PushQueue(ElementTypePtr type, size_t capacity) : type_(std::move(type)), capacity_(capacity) {}
  PushQueue(const PushQueue&) = delete;
  PushQueue& operator=(const PushQueue&) = delete;
  ~PushQueue();

  const ElementTypePtr& type() const { return type_; }

  // For those who push.

  /// Returns false if it is full. Throws PushError.
  bool add_if_room(const Batch& values);
  void add(const Batch& values, Ack ack, PushHandler handler);
  void advance_watermark(Timestamp watermark);

  // For the stage, in this order.

  /// `wake` is called when there is news since the last take(). Throws GraphError if another stage is attached.
  void attach(std::function<void()> wake, bool is_checkpointed);
  /// Moves all chunks to the end of `chunks`. Returns whether a push waits for a checkpoint that has not begun.
  bool take(Chunks& chunks);
  /// The first `count` of `chunks` have been read: removes them, and makes room.
  void release(Chunks& chunks, size_t count);
  /// take(), for a checkpoint that saves `chunks`. Returns what to call once that is durable, if anything.
  std::function<void()> take_for_checkpoint(Chunks& chunks);
  /// Refuses further pushes because of `cause`, and holds none back any longer.
  void close(const std::string& cause);
  /// Also drops the elements, and fails the pushes that are not complete.
  void discard(const std::string& cause);
  /// Lets another stage attach.
  void detach();

 private:
  using Handlers = std::vector<PushHandler>;
  /// A push that has to wait for room.
  struct HeldBack {
    /// The weight that was added before it.
    uint64_t position = 0;
    Ack ack = Ack::queued;
    PushHandler handler;
  };

  // With the mutex held.
  bool has_room_at(uint64_t position) const { return position < released_ + capacity_; }
  void append(const Batch& values);
  Chunk& open_chunk();
  void move_chunks(Chunks& chunks);
  /// Returns the handlers of the pushes that are now complete.
  Handlers admit(bool all);
  Handlers take_all_handlers();

  /// Releases the lock.
  void announce(std::unique_lock<std::mutex>& lock);
  void confirm();

  const ElementTypePtr type_;
  const uint64_t capacity_;

  std::mutex mutex_;
  Chunks chunks_;
  Chunks spare_;
  /// Weights, in all.
  uint64_t added_ = 0;
  uint64_t released_ = 0;
  std::deque<HeldBack> held_back_;
  /// Of pushes that wait for the next checkpoint, and for the one that is being written.
  Handlers unsaved_;
  Handlers saving_;
  /// Set while a stage is attached.
  std::function<void()> wake_;
  bool has_woken_ = false;
  bool may_acknowledge_ = true;
  /// Why it is closed; empty while it is open.
  std::string closed_;
};

}  // namespace millrace::detail
