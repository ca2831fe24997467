#include <millrace/engine/sql/aggregate/group_states.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <boost/container/small_vector.hpp>

#include <array>

namespace millrace::sql {

namespace {

/// Rows that go through all the calls together, so that their records stay in the cache.
constexpr size_t kChunk = 512;

/// The rows of a chunk that pass a FILTER, with their accumulators.
struct Filtered {
  void select(Vector passes, Selection from, const uint32_t* from_ids) {
    size_t count = 0;
    for (size_t i = 0; i < from.size; ++i) {
      const size_t row = from[i];
      rows[count] = static_cast<uint32_t>(row);
      ids[count] = from_ids[i];
      count += passes[row].low;
    }
    size = count;
  }

  std::array<uint32_t, kChunk> rows;
  std::array<uint32_t, kChunk> ids;
  size_t size;
};

}  // namespace

GroupStates::GroupStates(std::shared_ptr<const Grouping> grouping) : grouping_(std::move(grouping)) {
  for (const Grouping::Call& one : grouping_->calls) aggregators_.push_back(make_aggregator(one.call, one.retraction));
}

GroupStates::GroupStates(const GroupStates& other)
    : Accumulators(other), grouping_(other.grouping_), size_(other.size_) {
  aggregators_.reserve(other.aggregators_.size());
  for (const auto& aggregator : other.aggregators_) aggregators_.push_back(aggregator->clone());
}

std::unique_ptr<Accumulators> GroupStates::clone() const { return std::make_unique<GroupStates>(*this); }

void GroupStates::grow(size_t count) {
  if (count <= size_) return;
  size_ = count;
  for (const auto& aggregator : aggregators_) aggregator->grow(count);
}

void GroupStates::reset(Selection ids) {
  for (const auto& aggregator : aggregators_) aggregator->reset(ids);
}

void GroupStates::add(const Batch& batch, Selection rows, const uint32_t* ids) {
  Filtered filtered;
  boost::container::small_vector<Vector, 2> args;
  for (size_t first = 0; first < rows.size; first += kChunk) {
    const Selection chunk{rows.list != nullptr ? rows.list + first : nullptr, std::min(kChunk, rows.size - first)};
    Records records(batch, grouping_->width);
    if (rows.list == nullptr) records.cells = records[first];
    const Vector weights = grouping_->weight ? records.column(*grouping_->weight) : Vector();
    std::optional<size_t> filtered_by;
    for (size_t i = 0; i < aggregators_.size(); ++i) {
      const Grouping::Call& one = grouping_->calls[i];
      if (one.filter && std::exchange(filtered_by, one.filter) != one.filter) {
        filtered.select(records.column(*one.filter), chunk, ids + first);
      }
      args.clear();
      for (size_t a = 0; a < one.args.size(); ++a) {
        args.push_back(one.args[a] ? records.column(*one.args[a]) : Vector{&one.call.args[a]->value.cell(), 0});
      }
      aggregators_[i]->add({{args.data(), args.size()},
                            one.filter ? Selection{filtered.rows.data(), filtered.size} : chunk,
                            one.filter ? filtered.ids.data() : ids + first,
                            one.retraction == Retraction::possible ? weights : Vector()});
    }
  }
}

void GroupStates::add_to(uint32_t id, const Batch& batch, Selection rows) {
  thread_local std::vector<uint32_t> ids;
  ids.assign(rows.size, id);
  add(batch, rows, ids.data());
}

void GroupStates::merge(const Accumulators& from, Selection rows, const uint32_t* ids) {
  const auto& other = static_cast<const GroupStates&>(from);
  for (size_t i = 0; i < aggregators_.size(); ++i) aggregators_[i]->merge(*other.aggregators_[i], rows, ids);
}

void GroupStates::results(Selection ids, Cell* cells, size_t stride, StringArena& arena) const {
  for (const auto& aggregator : aggregators_) aggregator->results(ids, cells++, stride, arena);
}

void GroupStates::emit(const Key* keys, const uint32_t* ids, size_t count, After /*after*/, Outlet& out) {
  const size_t width = width_of(grouping_->output);
  Cell* const records = static_cast<Cell*>(out.untyped_room_for(count));
  StringArena& arena = out.arena();
  for (size_t i = 0; i < count; ++i) grouping_->keys.unpack(keys[i], records + (i * width), arena);
  results({ids, count}, records + grouping_->keys.size(), width, arena);
  out.added(count);
}

CoderSpec GroupStates::coder() const {
  std::string text;
  for (size_t i = 0; i < grouping_->keys.size(); ++i) {
    text += grouping_->output[i].name + ' ' + to_string(grouping_->output[i].type) + ", ";
  }
  for (const Grouping::Call& one : grouping_->calls) {
    text += to_string(one.call) + (one.retraction == Retraction::possible ? " retracting" : "");
    for (const ExprPtr& arg : one.call.args) text += ' ' + to_string(arg->type);
    text += ", ";
  }
  return {"millrace:coder:sql_group:v1", text};
}

void GroupStates::encode(uint32_t id, Encoder& out) const {
  for (const auto& aggregator : aggregators_) aggregator->encode(id, out);
}

void GroupStates::decode(uint32_t id, Decoder& in) {
  reset({&id, 1});
  for (const auto& aggregator : aggregators_) aggregator->decode(id, in);
}

}  // namespace millrace::sql
