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
  explicit SavedChain(std::span<const SegmentPtr> segments) : segments_(segments.begin(), segments.end()) {}

  /// Empty for an empty group.
  const std::vector<SegmentPtr>& segments() const { return segments_; }

  /// Brings it up to date with `group`: by a segment of changes, or by a whole one where that is about as cheap.
  void save(KeyGroup& group, bool prefers_changes = false);
  /// Fills a new group.
  void restore(KeyGroup& group) const;

  std::optional<Merge> plan_merge() const;
  /// Does nothing if the parts have left the chain meanwhile.
  void apply(const Merge& merge);

 private:
  std::vector<SegmentPtr> segments_;
  /// How many more saves are whole, because most of the group had changed at the last look.
  int whole_saves_left_ = 0;
};

}  // namespace millrace
