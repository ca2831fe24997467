#include <millrace/engine/checkpoint/signature_notes.hpp>
#include <millrace/engine/runtime/held_source.hpp>
#include <millrace/engine/transforms/create.hpp>
#include <millrace/engine/transforms/offset_range.hpp>
#include <millrace/engine/transforms/values_digest.hpp>

#include <algorithm>
#include <mutex>

namespace millrace::detail {

namespace {

class ValueSplit final : public Split {
 public:
  ValueSplit(const HeldValues& values, size_t next, size_t end) : values_(values), next_(next), end_(end) {}

  ReadResult read(Turn& turn) override {
    if (next_ >= end_) return ReadResult::done;
    // Shares shrink towards the end, down to single elements, so that lanes finish together however slow each is.
    const size_t count = std::clamp<size_t>((end_ - next_) / (4 * turn.lanes()), 1, kLargestShare);
    const size_t first = std::exchange(next_, next_ + count);
    turn.pass();
    Outlet& out = turn.output();
    for (size_t at = first; at < first + count; at += out.batch_size()) {
      out.send(turn.batch_of(values_.column->slots(at), std::min(out.batch_size(), first + count - at)));
    }
    return ReadResult::more;
  }

  bool save(Encoder& out) const override {
    out.varint(next_);
    if (end_ != values_.size) out.varint(end_);
    return true;
  }

  std::vector<std::unique_ptr<Split>> divide(size_t workers) override {
    std::vector<std::unique_ptr<Split>> parts;
    for (const OffsetRange& part : OffsetRange{0, static_cast<int64_t>(end_)}.split_into(workers))
      parts.push_back(std::make_unique<ValueSplit>(values_, part.from, part.to));
    return parts;
  }

 private:
  static constexpr size_t kLargestShare = 32768;

  const HeldValues& values_;
  size_t next_;
  size_t end_;
};

class ValueSource final : public HeldSource {
 public:
  ValueSource(std::shared_ptr<const HeldValues> values, bool may_vary)
      : values_(std::move(values)), may_vary_(may_vary) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::make_unique<ValueSplit>(*values_, 0, values_->size));
    return splits;
  }
  std::unique_ptr<Split> restore(Decoder& in) const override {
    const size_t next = std::min<size_t>(in.varint(), values_->size);
    const size_t end = in.remaining() > 0 ? std::min<size_t>(in.varint(), values_->size) : values_->size;
    return std::make_unique<ValueSplit>(*values_, next, end);
  }

  StateSignature notes() const override {
    if (may_vary_) return {};
    std::call_once(digested_, [&] { digest_ = digest_values(*values_, made_); });
    return {{kValuesNote, std::to_string(digest_.in_any_order)}, {kOrderNote, std::to_string(digest_.in_order)}};
  }

 private:
  std::shared_ptr<const HeldValues> values_;
  bool may_vary_;
  std::chrono::system_clock::time_point made_ = std::chrono::system_clock::now();
  mutable std::once_flag digested_;
  mutable ValuesDigest digest_;
};

}  // namespace

SourceDefinition source_of(std::shared_ptr<const HeldValues> values, bool may_vary) {
  std::string payload = std::to_string(values->size) + " values";
  return {.source = std::make_shared<ValueSource>(std::move(values), may_vary), .payload = std::move(payload)};
}

}  // namespace millrace::detail
