#include <millrace/connectors/cloud/transfers.hpp>

#include <algorithm>
#include <deque>
#include <future>
#include <map>

namespace millrace::cloud {
namespace {

/// The first block is small, since many files are opened only for their start.
constexpr uint64_t kFirstBlockSize = uint64_t{1} << 20;
constexpr uint64_t kBlockSize = uint64_t{4} << 20;
constexpr size_t kMostAhead = 12;
/// Of the blocks that have been read from. Lanes finish with them in no strict order.
constexpr size_t kKeptBlocks = 3;
/// A read of up to this size, away from all others, fetches only its own bytes.
constexpr size_t kGlimpseSize = size_t{64} << 10;

size_t block_at(uint64_t offset) { return offset < kFirstBlockSize ? 0 : 1 + (offset - kFirstBlockSize) / kBlockSize; }
uint64_t start_of(size_t block) { return block == 0 ? 0 : kFirstBlockSize + (block - 1) * kBlockSize; }

/// Fetches an object in blocks, each on a thread of its own, further and further ahead of those who read in order.
class ObjectReader final : public InputFile {
 public:
  ObjectReader(std::shared_ptr<Transfers> transfers, ObjectName name, std::string path, Budget::Share share)
      : transfers_(std::move(transfers)), name_(std::move(name)), path_(std::move(path)) {
    const std::scoped_lock lock(mutex_);
    opening_ = start(0, std::move(share))->arrival;
  }

  ~ObjectReader() override { stop_.request(); }

  FileInfo info() const override { return object().as_file(); }

  std::optional<size_t> read(std::span<char> into) override {
    const size_t count = read_at(position_, into);
    position_ += count;
    return count;
  }

  size_t read_at(uint64_t offset, std::span<char> into) const override {
    into = into.first(std::min<uint64_t>(into.size(), object().size - std::min(object().size, offset)));
    if (into.empty()) return 0;
    if (is_glimpse(offset, into.size())) {
      explain_failure("read", path_, [&] { fetch_range(offset, into); });
      return into.size();
    }
    for (size_t done = 0; done < into.size();) {
      const uint64_t at = offset + done;
      const size_t index = block_at(at);
      const size_t count = std::min<uint64_t>(into.size() - done, start_of(index + 1) - at);
      const BlockPtr block = take(index, at + count);
      std::shared_future<void>(block->arrival).get();
      std::copy_n(block->bytes.get() + (at - start_of(index)), count, into.data() + done);
      done += count;
    }
    return into.size();
  }

 private:
  struct Block {
    Budget::Share share;
    std::unique_ptr<char[]> bytes;
    /// It is destroyed first, which waits for the thread.
    std::shared_future<void> arrival;
  };
  using BlockPtr = std::shared_ptr<Block>;

  const ObjectInfo& object() const {
    std::shared_future<void>(opening_).get();
    return object_;
  }

  bool is_glimpse(uint64_t offset, size_t size) const {
    const std::scoped_lock lock(mutex_);
    if (size > kGlimpseSize || blocks_.contains(block_at(offset)) || blocks_.contains(block_at(offset) - 1))
      return false;
    return std::exchange(glimpsed_block_, block_at(offset)) != block_at(offset);
  }

  /// The block, on its way or there, for a read that ends at `end`.
  BlockPtr take(size_t index, uint64_t end) const {
    // It is dropped after the lock, because that may wait for its thread, which may need the lock.
    BlockPtr dropped;
    const std::scoped_lock lock(mutex_);
    if (!blocks_.contains(index)) {
      start(index, Budget::Share(transfers_->read_ahead));
      // After a jump, reading ahead starts again from there.
      if (index != next_ahead_) depth_ = 0;
      next_ahead_ = index + 1;
    }
    BlockPtr block = blocks_.at(index);
    block->share.clear();
    const bool is_first_use = std::erase(used_, index) == 0;
    used_.push_back(index);
    if (used_.size() > kKeptBlocks) {
      dropped = std::move(blocks_.extract(used_.front()).mapped());
      used_.pop_front();
    }

    if (index == 0 && end <= kFirstBlockSize * 3 / 4) return block;
    if (is_first_use || depth_ == 0) depth_ = std::clamp<size_t>(2 * depth_, 2, kMostAhead);
    next_ahead_ = std::max(next_ahead_, index + 1);
    for (; next_ahead_ <= index + depth_ && start_of(next_ahead_) < object_.size; ++next_ahead_) {
      Budget::Share share(transfers_->read_ahead);
      if (!share.try_add(kBlockSize)) break;
      if (!blocks_.contains(next_ahead_)) start(next_ahead_, std::move(share));
    }
    return block;
  }

  /// With the mutex held.
  BlockPtr start(size_t index, Budget::Share share) const {
    const bool is_opening = !opening_.valid();
    const size_t size = is_opening ? kFirstBlockSize : std::min(object_.size, start_of(index + 1)) - start_of(index);
    auto block = std::make_shared<Block>(Block{std::move(share), std::make_unique_for_overwrite<char[]>(size), {}});
    block->arrival = std::async(std::launch::async, [=, this, into = std::span(block->bytes.get(), size)] {
      explain_failure("read", path_, [&] {
        is_opening ? open(into) : fetch_range(start_of(index), into);
        check(index, {into.data(), std::min<uint64_t>(size, object_.size)});
      });
    });
    return blocks_[index] = std::move(block);
  }

  void open(std::span<char> into) const {
    const auto found = transfers_->store->read(name_, {.into = into, .stop = stop_.token()});
    if (!found) throw_missing(*transfers_->store, name_);
    object_ = *found;
  }

  void fetch_range(uint64_t offset, std::span<char> into) const {
    const auto found = transfers_->store->read(name_, {offset, into, object_.version, stop_.token()});
    if (!found || found->version != object_.version || found->size != object_.size)
      throw StoreError("it was replaced or removed while being read");
  }

  /// Whichever block completes the object fails if the whole does not have its checksum.
  void check(size_t index, std::string_view bytes) const {
    if (object_.checksum.empty()) return;
    const Checksum own = transfers_->store->checksum_of(bytes);
    const std::scoped_lock lock(mutex_);
    if (start_of(index) >= checked_.size()) unchecked_[index] = own;
    while (auto next = unchecked_.extract(block_at(checked_.size()))) checked_.append(next.mapped());
    if (checked_.size() == object_.size && checked_.text() != object_.checksum)
      throw StoreError("what has arrived does not have the object's checksum");
  }

  const std::shared_ptr<Transfers> transfers_;
  const ObjectName name_;
  const std::string path_;
  TransferStop stop_;
  uint64_t position_ = 0;
  /// The first block's thread sets it, and everyone else waits for that.
  mutable ObjectInfo object_;

  mutable std::mutex mutex_;
  /// Of the blocks from the first on, and of those that have come before their turn.
  mutable Checksum checked_;
  mutable std::map<size_t, Checksum> unchecked_;
  /// The least recent first.
  mutable std::deque<size_t> used_;
  mutable size_t next_ahead_ = 1;
  mutable size_t depth_ = 0;
  mutable size_t glimpsed_block_ = SIZE_MAX;
  /// Last, because their threads use the rest, and the first block's thread must end before its bytes go.
  mutable std::map<size_t, BlockPtr> blocks_;
  std::shared_future<void> opening_;
};

}  // namespace

std::unique_ptr<InputFile> read_object(const std::shared_ptr<Transfers>& transfers, ObjectName name, std::string path,
                                       bool is_ahead) {
  Budget::Share share(transfers->opened_ahead);
  if (is_ahead && !share.try_add(kFirstBlockSize)) return nullptr;
  return std::make_unique<ObjectReader>(transfers, std::move(name), std::move(path), std::move(share));
}

void throw_missing(ObjectStore& store, const ObjectName& name) {
  try {
    store.list(name, "", 1);
  } catch (const StoreError& error) {
    if (error.status() == 404) throw;
  }
  throw StoreError("there is no such object");
}

}  // namespace millrace::cloud
