#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/order/row_packer.hpp>

#include <numeric>

namespace millrace::sql::ordering {

Timestamp TimePart::deadline(const Cell& value) const {
  return std::min(timestamp_of(value, column) + lag, Window::global().max_timestamp());
}

std::string Packing::description() const {
  std::string text = has_weights ? "changes of" : "rows of";
  for (const Column& column : columns) text += " " + to_string(column.type);
  if (partition) text += "; partition by " + partition->description();
  text += "; order by " + order.description();
  for (const TimePart& time : times) text += "; time in column " + std::to_string(time.position + 1);
  return text;
}

RowPacker::RowPacker(const Packing& packing, NodeContext& context)
    : packing_(packing),
      context_(context),
      codec_(packing.columns),
      width_(std::max<size_t>(1, packing.columns.size() + (packing.has_weights ? 1 : 0))) {
  // Even empty keys are padded.
  keys_.byte(0);
}

std::vector<uint32_t>& RowPacker::begin(const Batch& batch) {
  records_ = batch.values<Cell>();
  keys_.clear();
  ends_.resize(batch.size + 1);
  for (size_t row = 0; row < batch.size; ++row) {
    const Cell* const record = records_ + (row * width_);
    if (packing_.partition) add_partition(record);
    packing_.order.encode(record, keys_);
    ends_[row + 1] = keys_.size();
  }
  rows_.resize(batch.size);
  std::iota(rows_.begin(), rows_.end(), 0);
  if (!packing_.times.empty()) {
    deadlines_.resize(batch.size);
    std::erase_if(rows_, [&](uint32_t row) { return !is_timely(batch, row); });
  }
  return rows_;
}

void RowPacker::add_partition(const Cell* record) {
  const size_t start = keys_.size();
  keys_.byte(0);
  packing_.partition->encode(record, keys_);
  const size_t size = keys_.size() - start - 1;
  if (size < 0x80) [[likely]] {
    *(keys_.extend(0) - size - 1) = static_cast<char>(size);
    return;
  }
  keys_.truncate(start);
  keys_.varint(size);
  packing_.partition->encode(record, keys_);
}

bool RowPacker::is_timely(const Batch& batch, size_t row) {
  Timestamp& deadline = deadlines_[row] = Timestamp::max();
  for (const TimePart& time : packing_.times) {
    try {
      deadline = std::min(deadline, time.deadline(records_[(row * width_) + time.position]));
    } catch (const BadRecord&) {
      context_.recover(batch, row);
      return false;
    }
    if (deadline < context_.watermark()) {
      context_.reject_late(
          batch, row,
          "late: the watermark was past its " + time.column.name + ", at " + to_string(context_.watermark()));
      return false;
    }
  }
  return true;
}

}  // namespace millrace::sql::ordering
