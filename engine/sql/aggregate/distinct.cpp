#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/state/key_index.hpp>

#include <numeric>

namespace millrace::sql {

namespace {

/// One index holds the values of all its accumulators, as *pairs*: records of an accumulator's id and the arguments.
class Distinct final : public Aggregator {
 public:
  Distinct(const Columns& pair, std::span<const size_t> all, AggregatorPtr inner)
      : width_(pair.size()), keys_(pair, all, width_), args_(pair, all.subspan(1)), inner_(std::move(inner)) {}
  Distinct(const Distinct& other)
      : Aggregator(other),
        width_(other.width_),
        keys_(other.keys_),
        args_(other.args_),
        inner_(other.inner_->clone()),
        index_(other.index_),
        entries_(other.entries_),
        members_(other.members_) {}

  AggregatorPtr clone() const override { return std::make_unique<Distinct>(*this); }
  void grow(size_t count) override {
    if (count > members_.size()) members_.resize(count);
    inner_->grow(count);
  }
  void reset(Selection ids) override {
    for (size_t i = 0; i < ids.size; ++i) {
      for (const uint32_t entry : std::exchange(members_[ids[i]], {})) {
        entries_[entry] = {};
        index_.erase(entry);
      }
    }
    inner_->reset(ids);
  }

  void add(const AggregateInput& input) override {
    for (size_t i = 0; i < input.rows.size; ++i) {
      const size_t row = input.rows[i];
      Cell* const pair = add_pair(input.weights.cells != nullptr ? input.weights[row].integer() : 1);
      pair[0] = Cell::of_integer(input.ids[i]);
      for (size_t at = 1; at < width_; ++at) pair[at] = input.args[at - 1][row];
    }
    count_pairs();
  }

  void merge(const Aggregator& from, Selection rows, const uint32_t* ids) override {
    const auto& other = static_cast<const Distinct&>(from);
    for (size_t i = 0; i < rows.size; ++i) {
      for (const uint32_t entry : other.members_[rows[i]]) {
        Cell* const pair = add_pair(other.entries_[entry].count);
        keys_.unpack(other.index_.key(entry), pair, arena_);
        pair[0] = Cell::of_integer(ids[i]);
      }
      // The next merge may read this one's result.
      if (&other == this) count_pairs();
    }
    count_pairs();
  }

  void results(Selection ids, Cell* cells, size_t stride, StringArena& arena) const override {
    inner_->results(ids, cells, stride, arena);
  }

  // The number of values, and each with its count.
  void encode(uint32_t id, Encoder& out) const override {
    std::vector<Cell> pair(width_);
    StringArena arena;
    out.varint(members_[id].size());
    for (const uint32_t entry : members_[id]) {
      keys_.unpack(index_.key(entry), pair.data(), arena);
      out.varint(entries_[entry].count);
      args_.encode(pair.data(), out);
    }
  }
  void decode(uint32_t id, Decoder& in) override {
    for (uint64_t left = in.varint(); left > 0; --left) {
      Cell* const pair = add_pair(static_cast<int64_t>(in.varint()));
      pair[0] = Cell::of_integer(id);
      args_.decode(in, pair + 1, arena_, Text::copied);
    }
    count_pairs();
  }

 private:
  struct Entry {
    int64_t count = 0;
    /// In its accumulator's members.
    uint32_t place = 0;
  };
  static constexpr size_t kPairsAtOnce = 1024;

  Cell* add_pair(int64_t weight) {
    if (weights_.size() == kPairsAtOnce) count_pairs();
    weights_.push_back(Cell::of_integer(weight));
    pairs_.resize(weights_.size() * width_);
    return &pairs_[pairs_.size() - width_];
  }

  /// Passes on those of the pairs in hand that come for the first time, or go for the last.
  void count_pairs() {
    const size_t count = weights_.size();
    if (count == 0) return;
    KeyColumn keys;
    keys_.add_keys(pairs_.data(), count, keys);
    std::vector<uint32_t> entries(count);
    index_.insert(keys.span(), Selection::all(count), entries.data());
    entries_.resize(index_.id_limit());
    std::vector<uint32_t> rows;
    std::vector<uint32_t> ids;
    bool retracts = false;
    for (size_t row = 0; row < count; ++row) {
      const auto id = static_cast<uint32_t>(pairs_[row * width_].low);
      const int64_t change = recount(entries[row], members_[id], weights_[row].integer());
      if (change == 0) continue;
      weights_[row] = Cell::of_integer(change);
      retracts |= change < 0;
      rows.push_back(static_cast<uint32_t>(row));
      ids.push_back(id);
    }
    for (const uint32_t entry : entries) {
      if (entries_[entry].count == 0 && index_.contains(entry)) index_.erase(entry);
    }
    std::vector<Vector> args;
    for (size_t at = 1; at < width_; ++at) args.push_back({pairs_.data() + at, width_});
    inner_->add({args, Selection::of(rows), ids.data(), retracts ? Vector{weights_.data()} : Vector()});
    weights_.clear();
    arena_.clear();
  }

  /// 1 if the value is now present and was not, -1 for the reverse.
  int64_t recount(uint32_t entry, std::vector<uint32_t>& members, int64_t weight) {
    Entry& value = entries_[entry];
    const int64_t before = std::exchange(value.count, value.count + weight);
    if (before == 0) {
      value.place = static_cast<uint32_t>(members.size());
      members.push_back(entry);
    } else if (value.count == 0) {
      entries_[members.back()].place = value.place;
      members[value.place] = members.back();
      members.pop_back();
    }
    return static_cast<int64_t>(value.count > 0) - static_cast<int64_t>(before > 0);
  }

  size_t width_;
  KeySpec keys_;
  RecordCodec args_;
  AggregatorPtr inner_;
  KeyIndex index_;
  std::vector<Entry> entries_;
  /// Each accumulator's entries.
  std::vector<std::vector<uint32_t>> members_;

  LargeVector<Cell> pairs_;
  std::vector<Cell> weights_;
  StringArena arena_;
};

}  // namespace

AggregatorPtr make_distinct(const AggregateCall& call, AggregatorPtr inner) {
  Columns pair{{"", TypeId::bigint}};
  for (const ExprPtr& arg : call.args) pair.push_back({"", arg->type});
  std::vector<size_t> all(pair.size());
  std::iota(all.begin(), all.end(), 0);
  return std::make_unique<Distinct>(pair, all, std::move(inner));
}

}  // namespace millrace::sql
