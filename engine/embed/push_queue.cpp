#include <millrace/engine/base/log.hpp>
#include <millrace/engine/embed/push_queue.hpp>

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

namespace millrace::detail {

namespace {

constexpr size_t kChunkElements = 1024;
constexpr size_t kBytesPerWeight = 1024;
constexpr size_t kSpareChunks = 64;
constexpr const char* kNoCheckpoints =
    "nothing can be made durable in a job that takes no checkpoints; set checkpoint_dir in its options";

std::exception_ptr push_error(const std::string& text) { return std::make_exception_ptr(PushError(text)); }

void complete(std::span<const PushHandler> handlers, const std::exception_ptr& error = nullptr) noexcept {
  for (const PushHandler& handler : handlers) {
    try {
      if (handler) handler(error);
    } catch (const std::exception& thrown) {
      log::error("the handler of a push threw: {}", thrown.what());
    } catch (...) {
      log::error("the handler of a push threw an exception that is not a std::exception");
    }
  }
}

std::string refusal(const std::string& cause) { return "the push was refused: " + cause; }

}  // namespace

PushQueue::~PushQueue() {
  complete(take_all_handlers(), push_error("the push is not complete: no job read its input"));
}

bool PushQueue::add_if_room(const Batch& values) {
  std::unique_lock lock(mutex_);
  if (!closed_.empty()) throw PushError(refusal(closed_));
  if (!has_room_at(added_)) return false;
  append(values);
  announce(lock);
  return true;
}

void PushQueue::add(const Batch& values, Ack ack, PushHandler handler) {
  std::unique_lock lock(mutex_);
  if (!closed_.empty() || (ack == Ack::durable && !may_acknowledge_)) {
    const std::exception_ptr error = push_error(refusal(closed_.empty() ? kNoCheckpoints : closed_));
    lock.unlock();
    complete({&handler, 1}, error);
    return;
  }
  const uint64_t position = added_;
  append(values);
  held_back_.push_back({position, ack, std::move(handler)});
  const Handlers done = admit(false);
  announce(lock);
  complete(done);
}

void PushQueue::advance_watermark(Timestamp watermark) {
  std::unique_lock lock(mutex_);
  if (!closed_.empty()) return;
  Chunk& chunk = open_chunk();
  chunk.watermark = std::max(chunk.watermark, watermark);
  announce(lock);
}

void PushQueue::append(const Batch& values) {
  const size_t slot_size = type_->slot_size();
  for (size_t first = 0; first < values.size;) {
    Chunk& chunk = open_chunk();
    ElementBuffer& elements = chunk.elements;
    const size_t count = std::min(values.size - first, kChunkElements - elements.size());
    elements.append({.slots = static_cast<const char*>(values.slots) + (first * slot_size), .size = count});
    first += count;
    const uint64_t weight = elements.size() + ((elements.bytes() - (elements.size() * slot_size)) / kBytesPerWeight);
    added_ += weight - std::exchange(chunk.weight, weight);
  }
}

PushQueue::Chunk& PushQueue::open_chunk() {
  if (chunks_.empty() || chunks_.back()->elements.size() == kChunkElements) {
    if (spare_.empty()) spare_.push_back(std::make_unique<Chunk>(*type_));
    chunks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  }
  return *chunks_.back();
}

void PushQueue::announce(std::unique_lock<std::mutex>& lock) {
  if (!wake_ || std::exchange(has_woken_, true)) return lock.unlock();
  const std::function<void()> wake = wake_;
  lock.unlock();
  wake();
}

PushQueue::Handlers PushQueue::admit(bool all) {
  Handlers done;
  for (; !held_back_.empty() && (all || has_room_at(held_back_.front().position)); held_back_.pop_front()) {
    HeldBack& push = held_back_.front();
    (push.ack == Ack::durable ? unsaved_ : done).push_back(std::move(push.handler));
  }
  return done;
}

PushQueue::Handlers PushQueue::take_all_handlers() {
  Handlers all = std::exchange(saving_, {});
  for (PushHandler& handler : std::exchange(unsaved_, {})) all.push_back(std::move(handler));
  for (HeldBack& push : std::exchange(held_back_, {})) all.push_back(std::move(push.handler));
  return all;
}

void PushQueue::attach(std::function<void()> wake, bool is_checkpointed) {
  std::unique_lock lock(mutex_);
  if (wake_) throw GraphError("a PushInput can be read only once at a time, and a job is reading this one already");
  wake_ = std::move(wake);
  closed_.clear();
  may_acknowledge_ = is_checkpointed;
  if (is_checkpointed) return;
  Handlers hopeless = std::exchange(unsaved_, {});
  for (HeldBack& push : held_back_) {
    if (std::exchange(push.ack, Ack::queued) == Ack::durable) hopeless.push_back(std::exchange(push.handler, nullptr));
  }
  lock.unlock();
  complete(hopeless, push_error(std::string("the push is not complete: ") + kNoCheckpoints));
}

void PushQueue::move_chunks(Chunks& chunks) {
  std::move(chunks_.begin(), chunks_.end(), std::back_inserter(chunks));
  chunks_.clear();
  has_woken_ = false;
}

bool PushQueue::take(Chunks& chunks) {
  const std::lock_guard lock(mutex_);
  move_chunks(chunks);
  return !unsaved_.empty();
}

void PushQueue::release(Chunks& chunks, size_t count) {
  std::unique_lock lock(mutex_);
  for (; count > 0; --count, chunks.pop_front()) {
    Chunk& chunk = *chunks.front();
    released_ += std::exchange(chunk.weight, 0);
    chunk.elements.clear();
    chunk.watermark = Timestamp::min();
    if (spare_.size() < kSpareChunks) spare_.push_back(std::move(chunks.front()));
  }
  const Handlers done = admit(false);
  lock.unlock();
  complete(done);
}

std::function<void()> PushQueue::take_for_checkpoint(Chunks& chunks) {
  const std::lock_guard lock(mutex_);
  move_chunks(chunks);
  // Those that are held back are saved too, but a later checkpoint tells them so. Otherwise nothing would slow them.
  for (PushHandler& handler : std::exchange(unsaved_, {})) saving_.push_back(std::move(handler));
  if (saving_.empty()) return {};
  return [this] { confirm(); };
}

void PushQueue::confirm() {
  std::unique_lock lock(mutex_);
  const Handlers done = std::exchange(saving_, {});
  lock.unlock();
  complete(done);
}

void PushQueue::close(const std::string& cause) {
  std::unique_lock lock(mutex_);
  closed_ = cause;
  const Handlers done = admit(true);
  lock.unlock();
  complete(done);
}

void PushQueue::discard(const std::string& cause) {
  std::unique_lock lock(mutex_);
  closed_ = cause;
  chunks_.clear();
  added_ = released_ = 0;
  const Handlers failed = take_all_handlers();
  lock.unlock();
  complete(failed, push_error("the push is not complete: " + cause));
}

void PushQueue::detach() {
  const std::lock_guard lock(mutex_);
  wake_ = nullptr;
}

}  // namespace millrace::detail
