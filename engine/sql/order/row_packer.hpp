#pragma once

#include <millrace/engine/runtime/node_context.hpp>
#include <millrace/engine/sql/expr/expr.hpp>
#include <millrace/engine/sql/order/order_codec.hpp>
#include <millrace/engine/sql/order/packed_row.hpp>

namespace millrace::sql::ordering {

inline constexpr uint64_t kNoLimit = UINT64_MAX;

/// A TimeColumn, with its position.
struct TimePart {
  size_t position = 0;
  Duration lag{};
  Attribute column;

  /// The watermark past which a row with this value is late.
  Timestamp deadline(int64_t micros) const { return deadline(Cell::of_integer(micros)); }
  /// Throws BadRecord for NULL.
  Timestamp deadline(const Cell& value) const;
};

/// How an operation's input becomes PackedRows.
struct Packing {
  /// Without the weight.
  Columns columns;
  bool has_weights = false;
  /// If set, keys start with it: see partition_of().
  std::optional<OrderCodec> partition;
  OrderCodec order;
  /// A row is late once the watermark is past any of these.
  std::vector<TimePart> times;

  std::string description() const;
};

/// Packs one lane's batches. Keys come first, so that rows which lose by them need not be copied.
class RowPacker {
 public:
  /// It borrows both.
  RowPacker(const Packing& packing, NodeContext& context);

  /// Rejects the late rows, and gives the others for the caller to thin out. What follows is about this batch.
  std::vector<uint32_t>& begin(const Batch& batch);
  std::string_view key(size_t row) const { return {keys_.view().data() + ends_[row], ends_[row + 1] - ends_[row]}; }
  /// Only if there are times.
  Timestamp deadline(size_t row) const { return deadlines_[row]; }
  bool is_retraction(size_t row) const {
    return packing_.has_weights && records_[((row + 1) * width_) - 1].integer() < 0;
  }
  void pack(size_t row, std::string_view key, Encoder& out) const {
    PackedRow::write(key, out, [&] { codec_.encode(records_ + (row * width_), out); });
  }

 private:
  bool is_timely(const Batch& batch, size_t row);
  void add_partition(const Cell* record);

  const Packing& packing_;
  NodeContext& context_;
  RecordCodec codec_;
  size_t width_;
  const Cell* records_ = nullptr;
  Encoder keys_;
  std::vector<size_t> ends_;
  std::vector<uint32_t> rows_;
  std::vector<Timestamp> deadlines_;
};

}  // namespace millrace::sql::ordering
