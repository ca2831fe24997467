#pragma once

#include <millrace/engine/state/key_index.hpp>
#include <millrace/engine/state/parcel.hpp>

#include <vector>

namespace millrace {

/// Parts of sessions, each combined into an accumulator. The key groups merge those that belong together.
struct SessionPieces {
  KeyColumn keys;
  LargeVector<Window> windows;
  std::unique_ptr<Accumulators> accumulators;

  Parcel parcel() const {
    return {keys.span(), {.size = keys.size(), .windows = MetaColumn<Window>::of(windows.data())}, accumulators.get()};
  }
};

/// Combines the elements that one lane sees into pieces of sessions. Each key has an open piece, which takes the
/// elements whose windows overlap it, and is finished by a later one that does not.
class SessionCombiner {
 public:
  explicit SessionCombiner(const Accumulators& prototype) : prototype_(prototype), cells_(prototype.clone()) {}

  /// Returns the number of new pieces.
  size_t add(const Batch& batch, KeySpan keys);
  /// A session that ends after this may depend on what was added.
  Timestamp earliest_start() const { return earliest_start_; }
  size_t open_count() const { return open_.size(); }
  size_t finished_count() const { return finished_ ? finished_->keys.size() : 0; }

  /// No add() may follow.
  void finish_all();
  /// Requires that there are some.
  std::unique_ptr<SessionPieces> take_finished() { return std::move(finished_); }

 private:
  struct Piece {
    /// At first it overlaps nothing.
    Window window{Timestamp::min(), Timestamp::min()};
    uint32_t cell = 0;
    uint32_t key = 0;
  };

  /// The cell for a window that does not start inside the key's open piece.
  uint32_t place(uint32_t key, Window window);
  void finish(const LargeVector<Piece>& pieces);

  const Accumulators& prototype_;
  KeyIndex index_;
  /// By key.
  LargeVector<Piece> open_;
  /// To be finished once the batch in hand has been added.
  LargeVector<Piece> ended_;
  std::unique_ptr<Accumulators> cells_;
  uint32_t cell_count_ = 0;
  std::vector<uint32_t> free_cells_;
  std::unique_ptr<SessionPieces> finished_;
  Timestamp earliest_start_ = Timestamp::max();
  LargeVector<uint32_t> ids_;
};

}  // namespace millrace
