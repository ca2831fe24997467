#include <millrace/connectors/cloud/transfers.hpp>

#include <algorithm>
#include <deque>
#include <future>

namespace millrace::cloud {
namespace {

/// S3 takes 10,000 parts, so they double in size after each so many.
constexpr size_t kPartsOfOneSize = 1000;

class PartWriter final : public ObjectWriter {
 public:
  PartWriter(std::shared_ptr<Transfers> transfers, Destination to, std::string path)
      : transfers_(std::move(transfers)), to_(std::move(to)), path_(std::move(path)) {}

  ~PartWriter() override {
    stop_.request();
    sending_.clear();
    for (const Overflow::Extent& extent : overflown_) transfers_->overflow.release(extent);
    try {
      if (upload_) upload_->abandon();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report.
    }
  }

  void write(std::string_view bytes) override {
    change([&] {
      if (is_in_place_) throw StoreError("an object cannot be added to once it is complete");
      while (!bytes.empty()) {
        // A full part waits for more bytes, so that the last is never empty.
        if (size_ == part_size()) send_part();
        const std::string_view piece = bytes.substr(0, part_size() - size_);
        gather(piece);
        bytes.remove_prefix(piece.size());
      }
    });
  }

  void sync() override { finish(); }

  bool finish() override {
    change([&] {
      if (is_in_place_) return;
      ObjectStore& store = *transfers_->store;
      wait_until_sending(0);
      Budget::Share share(transfers_->in_flight);
      share.add(size_);
      const PartedUpload::Part last = take_part();
      const bool is_sure = upload_ ? upload_->finish(last) : store.put(to_, last.bytes, last.own);
      if (is_sure) upload_.reset();
      is_in_place_ = is_sure || store.is_in_place(to_, sent_.text());
    });
    return *is_in_place_;
  }

 private:
  /// After a failure some bytes are missing, so the object must never be completed.
  void change(FunctionRef<void()> action) {
    explain_failure("write", path_, [&] {
      if (std::exchange(has_failed_, true)) throw StoreError("an earlier write to it has failed");
      action();
      has_failed_ = false;
    });
  }

  size_t part_size() const { return transfers_->store->part_size() << std::min<size_t>(parts_ / kPartsOfOneSize, 7); }

  void gather(std::string_view bytes) {
    size_ += bytes.size();
    if (held_share_.try_add(bytes.size())) {
      // Growing by doubling would copy a part twice over. Pages that are not written take no memory.
      if (parts_ > 0) held_.reserve(part_size());
      held_ += bytes;
      return;
    }
    if (!held_.empty()) overflown_.push_back(transfers_->overflow.store(take_held()));
    overflown_.push_back(transfers_->overflow.store(bytes));
  }

  std::string take_held() {
    held_share_.clear();
    return std::exchange(held_, {});
  }

  PartedUpload::Part take_part() {
    PartedUpload::Part part{.index = parts_++};
    if (overflown_.empty()) {
      part.bytes = take_held();
    } else {
      part.bytes.reserve(size_);
      for (const Overflow::Extent& extent : std::exchange(overflown_, {})) {
        transfers_->overflow.load(extent, part.bytes);
        transfers_->overflow.release(extent);
      }
      part.bytes += take_held();
    }
    size_ = 0;
    part.own = transfers_->store->checksum_of(part.bytes);
    sent_.append(part.own);
    part.so_far = sent_;
    return part;
  }

  void send_part() {
    if (!upload_) upload_ = transfers_->store->begin_upload(to_);
    wait_until_sending(upload_->most_at_once() - 1);
    Budget::Share share(transfers_->in_flight);
    share.add(size_);
    sending_.push_back(std::async(std::launch::async, [this, share = std::move(share), part = take_part()]() mutable {
      // These go when the part is sent, not when its future is collected.
      const Budget::Share held = std::move(share);
      const PartedUpload::Part sent = std::move(part);
      upload_->send(sent, stop_.token());
    }));
  }

  void wait_until_sending(size_t most) {
    for (; sending_.size() > most; sending_.pop_front()) sending_.front().get();
  }

  const std::shared_ptr<Transfers> transfers_;
  const Destination to_;
  const std::string path_;

  /// The part that is being gathered: its start is in the overflow, and the rest is held.
  std::vector<Overflow::Extent> overflown_;
  std::string held_;
  Budget::Share held_share_{transfers_->gathered};
  size_t size_ = 0;

  size_t parts_ = 0;
  Checksum sent_;
  std::unique_ptr<PartedUpload> upload_;
  TransferStop stop_;
  std::deque<std::future<void>> sending_;
  std::optional<bool> is_in_place_;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<ObjectWriter> write_object(std::shared_ptr<Transfers> transfers, Destination to, std::string path) {
  return std::make_unique<PartWriter>(std::move(transfers), std::move(to), std::move(path));
}

}  // namespace millrace::cloud
