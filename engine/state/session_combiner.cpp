#include <millrace/engine/state/session_combiner.hpp>

#include <numeric>

namespace millrace {

size_t SessionCombiner::add(const Batch& batch, KeySpan keys) {
  const Selection rows = Selection::all(batch.size);
  ids_.resize(rows.size);
  uint32_t* const ids = ids_.data();
  index_.insert(keys, rows, ids);
  const size_t new_keys = index_.id_limit() - open_.size();
  open_.resize(index_.id_limit());
  Piece* const open = open_.data();
  constexpr size_t kKeysInCache = 1024;
  if (open_.size() > kKeysInCache) {
    for (size_t row = 0; row < rows.size; ++row) __builtin_prefetch(open + ids[row], 1);
  }

  ended_.clear();
  const Window* next = &batch.windows[0];
  const size_t stride = batch.windows.is_uniform() ? 0 : 1;
  for (size_t row = 0; row < rows.size; ++row, next += stride) {
    Piece& piece = open[ids[row]];
    if (next->start >= piece.window.start && next->start < piece.window.end) [[likely]] {
      piece.window.end = Timestamp::from_millis(std::max(piece.window.end.millis(), next->end.millis()));
      ids[row] = piece.cell;
    } else {
      ids[row] = place(ids[row], *next);
    }
  }
  cells_->grow(cell_count_);
  cells_->add(batch, rows, ids);
  if (!ended_.empty()) finish(ended_);
  return new_keys + ended_.size();
}

uint32_t SessionCombiner::place(uint32_t key, Window window) {
  earliest_start_ = std::min(earliest_start_, window.start);
  Piece& open = open_[key];
  if (open.window.overlaps(window)) {
    open.window = open.window.span(window);
    return open.cell;
  }
  if (free_cells_.empty()) free_cells_.push_back(cell_count_++);
  const uint32_t cell = free_cells_.back();
  free_cells_.pop_back();
  Piece piece{window, cell, key};
  if (open.window.end <= window.start) std::swap(piece, open);
  if (piece.window.end > Timestamp::min()) ended_.push_back(piece);
  return cell;
}

void SessionCombiner::finish_all() { finish(open_); }

void SessionCombiner::finish(const LargeVector<Piece>& pieces) {
  if (!finished_) finished_.reset(new SessionPieces{.accumulators = prototype_.clone()});
  const size_t first = finished_->keys.size();
  finished_->keys.add(pieces.size(), [&](size_t i) { return index_.key(pieces[i].key); });
  finished_->keys.keep_from(first);
  for (const Piece& piece : pieces) {
    finished_->windows.push_back(piece.window);
    free_cells_.push_back(piece.cell);
  }
  const Selection cells{free_cells_.data() + (free_cells_.size() - pieces.size()), pieces.size()};
  ids_.resize(pieces.size());
  std::iota(ids_.begin(), ids_.end(), static_cast<uint32_t>(first));
  finished_->accumulators->grow(finished_->keys.size());
  finished_->accumulators->merge(*cells_, cells, ids_.data());
  cells_->reset(cells);
}

}  // namespace millrace
