#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/order/partition_group.hpp>
#include <millrace/engine/state/keyed_stage.hpp>

#include <algorithm>

// On its way to a PartitionGroup a row is a string, which is stored if it spills: its partition's key after its size as
// a varint, a 1 for a retraction or else a 0, and a PackedRow. Its timestamp is its deadline, if it has one.

namespace millrace::sql::ordering {

namespace {

/// Remembers how the best keys start for the partitions that one lane saw last, so that rows which cannot be among
/// those kept are dropped before they are copied. It rests when that does not pay.
class Sieve {
 public:
  static bool suits(const PartitionSpec& spec) {
    return spec.kept > 0 && spec.kept <= kWords && !spec.newest_first && !spec.ttl;
  }
  explicit Sieve(size_t kept)
      : kept_(kept), slots_(std::bit_floor(kWords / std::max(kept, kFewestWords))), words_(slots_.size() * kept) {}

  void sift(const RowPacker& packer, std::vector<uint32_t>& rows) {
    if (rest_ > 0) {
      rest_ -= std::min(rest_, rows.size());
      return;
    }
    seen_ += rows.size();
    const size_t given = rows.size();
    candidates_.clear();
    for (const uint32_t row : rows) offer(row, packer.key(row));
    // A row may have been beaten by later ones of its batch.
    rows.clear();
    for (const Candidate& candidate : candidates_) {
      if (!is_beaten(candidate)) rows.push_back(candidate.row);
    }
    dropped_ += given - rows.size();
    if (seen_ < kJudgeEvery) return;
    if (dropped_ < seen_ / 8) rest_ = kRestRows;
    seen_ = dropped_ = 0;
  }

 private:
  static constexpr size_t kWords = 16384;
  static constexpr size_t kFewestWords = 8;
  static constexpr size_t kJudgeEvery = size_t{1} << 16;
  static constexpr size_t kRestRows = 32 * kJudgeEvery;

  struct Slot {
    Key partition{};
    size_t count = 0;
  };

  struct Candidate {
    Key partition;
    uint64_t word;
    uint32_t slot;
    uint32_t row;
  };

  void offer(uint32_t row, std::string_view key) {
    Decoder in(key);
    const Key partition = Key::of(in.sized());
    const std::string_view order = in.raw(in.remaining());
    const uint64_t word = key_word(order);
    const auto index = static_cast<uint32_t>(partition.short_hash() & (slots_.size() - 1));
    // No slot holds a long key, whose bytes do not last.
    if (!partition.is_long()) {
      Slot& slot = slots_[index];
      if (!slot.partition.same_words(partition)) slot = {partition};
      uint64_t* const heap = &words_[index * kept_];
      if (slot.count < kept_) {
        heap[slot.count++] = word;
        if (slot.count == kept_ && kept_ > 1) std::make_heap(heap, heap + kept_);
      } else if (word < heap[0]) {
        replace_worst(heap, word);
      } else if (word > heap[0] || order.size() <= sizeof word) {
        return;
      }
    }
    candidates_.push_back({partition, word, index, row});
  }

  void replace_worst(uint64_t* heap, uint64_t word) const {
    size_t at = 0;
    for (size_t child = 1; child < kept_; child = (2 * at) + 1) {
      child += child + 1 < kept_ && heap[child + 1] > heap[child] ? 1 : 0;
      if (heap[child] <= word) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = word;
  }

  bool is_beaten(const Candidate& candidate) const {
    const Slot& slot = slots_[candidate.slot];
    return slot.count == kept_ && slot.partition.same_words(candidate.partition) &&
           candidate.word > words_[candidate.slot * kept_];
  }

  size_t kept_;
  std::vector<Slot> slots_;
  /// Room for each slot's. Once full it is a heap, with the worst on top.
  std::vector<uint64_t> words_;
  std::vector<Candidate> candidates_;
  size_t seen_ = 0;
  size_t dropped_ = 0;
  size_t rest_ = 0;
};

class PackOperator final : public Operator {
 public:
  PackOperator(NodeContext& context, std::shared_ptr<const PartitionSpec> spec)
      : Operator(context), spec_(std::move(spec)), packer_(spec_->packing, context) {
    if (Sieve::suits(*spec_)) sieve_.emplace(spec_->kept);
  }

 private:
  void process(const Batch& batch) override {
    std::vector<uint32_t>& rows = packer_.begin(batch);
    if (sieve_) sieve_->sift(packer_, rows);
    bytes_.clear();
    ends_.clear();
    for (const uint32_t row : rows) {
      const std::string_view key = packer_.key(row);
      const std::string_view partition = partition_of(key);
      bytes_.raw(partition);
      bytes_.byte(packer_.is_retraction(row) ? 1 : 0);
      packer_.pack(row, key.substr(partition.size()), bytes_);
      ends_.push_back(bytes_.size());
    }
    packed_.resize(rows.size());
    for (size_t i = 0, start = 0; i < rows.size(); start = ends_[i++])
      packed_[i] = {bytes_.view().data() + start, ends_[i] - start};
    Batch output{.slots = packed_.data(),
                 .size = rows.size(),
                 .timestamps = batch.timestamps[0],
                 .windows = Window::global(),
                 .lineage = {.parent = &batch, .rows = rows.data()}};
    if (!spec_->packing.times.empty()) {
      deadlines_.clear();
      for (const uint32_t row : rows) deadlines_.push_back(packer_.deadline(row));
      output.timestamps = MetaColumn<Timestamp>::of(deadlines_.data());
    }
    context().output().send(output);
  }

  std::shared_ptr<const PartitionSpec> spec_;
  RowPacker packer_;
  std::optional<Sieve> sieve_;
  Encoder bytes_;
  std::vector<size_t> ends_;
  std::vector<std::string_view> packed_;
  std::vector<Timestamp> deadlines_;
};

void read_partitions(const Batch& batch, KeyColumn& keys) {
  const std::string_view* const rows = batch.values<std::string>();
  keys.add(batch.size, [&](size_t row) { return Key::of(Decoder(rows[row]).sized()); });
}

}  // namespace

AnyCollection group_partitions(const AnyCollection& input, const std::shared_ptr<const PartitionSpec>& spec,
                               std::function<std::unique_ptr<KeyGroup>()> make_group, Columns output,
                               const std::string& payload) {
  const AnyCollection packed = step("Pack", {input}, [&] {
    return input.then(element_type<std::string>(), {.make_operator = [spec](NodeContext& context) {
                        return std::make_unique<PackOperator>(context, spec);
                      }});
  });
  const KeyedLogic logic{.read_keys = read_partitions,
                         .make_group = std::move(make_group),
                         .expiry = [](const Window& window) { return window.max_timestamp(); },
                         .outlives_drain = spec->outlives_drain};
  return step("Partitions", {packed}, [&] {
    return packed.then(record_type(std::move(output)), run_by_key(logic),
                       payload + " of " + spec->packing.description() + (spec->ttl ? "; with a time to live" : ""));
  });
}

}  // namespace millrace::sql::ordering
