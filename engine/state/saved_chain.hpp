#pragma once

#include <millrace/engine/state/key_group.hpp>

#include <span>
#include <vector>

namespace millrace {

/// The segments from which one key group can be restored. It keeps their number and their garbage low.
class SavedChain {
 public:
  /// Consecutive segments that are worth merging, and once merge() has run, on any thread, what replaces them.
  struct Merge {
    std::vector<SegmentPtr> parts;
    bool starts_chain = false;
    SegmentPtr merged;

    size_t size() const;
    void merge() { merged = merge_segments(parts, starts_chain); }
  };

  SavedChain() = default;
  SavedChain(std::span<const SegmentPtr> segments, std::span<const SegmentPtr> pages)
      : segments_(segments.begin(), segments.end()), pages_(pages.begin(), pages.end()) {}

  /// Empty for an empty group.
  const std::vector<SegmentPtr>& segments() const { return segments_; }
  /// The pages of Iterables, to which entries refer by their place here.
  const std::vector<SegmentPtr>& pages() const { return pages_; }
  /// Of the segments.
  size_t size() const;
  /// The last restore() left entries out, so the next save() is whole.
  bool is_shared() const { return is_shared_; }

  /// Brings it up to date with `group`: by a segment of changes, or by a whole one where that is about as cheap.
  void save(KeyGroup& group, bool prefers_changes = false);
  /// Fills a new group with the keys of some hashes.
  void restore(KeyGroup& group, HashRange hashes);
  void write_out(SegmentStore& store) const;

  std::optional<Merge> plan_merge() const;
  /// Does nothing if the parts have left the chain meanwhile.
  void apply(const Merge& merge);

 private:
  bool has_much_dead_weight() const;

  std::vector<SegmentPtr> segments_;
  std::vector<SegmentPtr> pages_;
  bool is_shared_ = false;
  /// How many more saves are whole, because most of the group had changed at the last look.
  int whole_saves_left_ = 0;
};

}  // namespace millrace
