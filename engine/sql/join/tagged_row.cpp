#include <millrace/engine/runtime/late.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/join/tagged_row.hpp>

namespace millrace::sql {

namespace {

constexpr size_t kWindowSize = 2 * sizeof(int64_t);

Timestamp time_of(const Cell& cell) { return Timestamp::from_millis(floor_div(cell.integer(), 1000)); }

[[gnu::cold]] void reject_window(const Batch& batch, size_t row, NodeContext& context) {
  context.reject_late(batch, row, why_late(batch.windows[row], context.watermark()));
}

[[gnu::cold]] void reject_time(const Batch& batch, size_t row, NodeContext& context, Timestamp time) {
  context.reject_late(batch, row,
                      "late: the join had let go of the rows that could match " + to_string(time) +
                          ", with the watermark at " + to_string(context.watermark()));
}

}  // namespace

Window window_of_key(std::string_view key) {
  Decoder in(key.substr(key.size() - kWindowSize));
  const auto read_time = [&] { return Timestamp::from_millis(static_cast<int64_t>(in.big_endian64())); };
  return Window{read_time(), read_time()};
}

void read_tagged_keys(const Batch& batch, KeyColumn& keys) {
  const std::string_view* const rows = batch.values<std::string>();
  keys.add(batch.size, [&](size_t row) { return Key::of(RowBody(TaggedRow(rows[row]).body()).key); });
}

RowTagger::RowTagger(const JoinSpec& spec, Side side, uint8_t flags)
    : spec_(spec),
      side_(spec.sides[side]),
      is_preserved_(preserves(spec.kind, side)),
      flags_(flags | (side == kRight ? TaggedRow::kIsRight : 0)) {}

void RowTagger::tag(const Batch& batch, NodeContext& context, Outlet& out) {
  keys_.clear();
  side_.key.add_keys(batch.values<Cell>(), batch.size, keys_);
  splitter_.split(batch.windows, Selection::all(batch.size),
                  [&](const Window& /*window*/, Selection rows) { tag_rows(batch, rows, context, out); });
}

void RowTagger::tag_rows(const Batch& batch, Selection rows, NodeContext& context, Outlet& out) {
  const Records records(batch, side_.width);
  const Window window = batch.windows[rows[0]];
  const bool has_window = spec_.window_lateness.has_value();
  const Timestamp latest = has_window ? window_deadline(window) : kEndOfInput;
  const bool may_be_late = has_window ? latest < context.watermark() : !side_.times.empty();
  bytes_.clear();
  ends_.clear();
  for (size_t i = 0; i < rows.size; ++i) {
    const size_t row = rows[i];
    const Cell* const record = records[row];
    const bool is_alone = !can_match(side_, record);
    if ((is_alone && !is_preserved_) || (may_be_late && reject_if_late(batch, row, context))) continue;
    Timestamp deadline = latest;
    for (const SideSpec::Time& time : side_.deadlines) {
      deadline = std::min(deadline, time_of(record[time.position]) + time.span);
    }
    const bool retracts = side_.is_updating && record[side_.width - 1].integer() < 0;
    TaggedRow::write_head(flags_ | (is_alone ? TaggedRow::kIsAlone : 0) | (retracts ? TaggedRow::kRetracts : 0),
                          deadline, bytes_);
    const std::string_view key = keys_.span().keys[row].bytes();
    bytes_.varint(key.size() + (has_window ? kWindowSize : 0));
    bytes_.raw(key);
    if (has_window) {
      bytes_.big_endian64(window.start.millis());
      bytes_.big_endian64(window.end.millis());
    }
    side_.codec.encode(record, bytes_);
    ends_.push_back(bytes_.size());
  }
  tagged_.resize(ends_.size());
  for (size_t i = 0, start = 0; i < ends_.size(); start = ends_[i++]) {
    tagged_[i] = {bytes_.view().data() + start, ends_[i] - start};
  }
  out.send({.slots = tagged_.data(), .size = tagged_.size(), .timestamps = window.max_timestamp(), .windows = window});
}

Timestamp RowTagger::window_deadline(const Window& window) const {
  return std::min(window.max_timestamp() + *spec_.window_lateness, kEndOfInput);
}

inline bool RowTagger::reject_if_late(const Batch& batch, size_t row, NodeContext& context) const {
  if (spec_.window_lateness) {
    reject_window(batch, row, context);
    return true;
  }
  for (const SideSpec::Time& time : side_.times) {
    const Cell& cell = Records(batch, side_.width)[row][time.position];
    if (!cell.is_null() && time_of(cell).millis() + time.span.count() < context.watermark().millis()) [[unlikely]] {
      reject_time(batch, row, context, time_of(cell));
      return true;
    }
  }
  return false;
}

}  // namespace millrace::sql
