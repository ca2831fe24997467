#include <millrace/engine/coders/paging.hpp>
#include <millrace/engine/state/saved_chain.hpp>

#include <algorithm>

namespace millrace {

namespace {
constexpr size_t kSmallGroup = size_t{2} << 10;
constexpr int kWholeSavesInARow = 8;
constexpr size_t kPartsWorthMerging = 8;

size_t size_of(const std::vector<SegmentPtr>& segments) {
  size_t total = 0;
  for (const SegmentPtr& segment : segments) total += segment->size();
  return total;
}
}  // namespace

size_t SavedChain::Merge::size() const { return size_of(parts); }
size_t SavedChain::size() const { return size_of(segments_); }

/// Only a whole save lets go of the pages that the group has dropped.
bool SavedChain::has_much_dead_weight() const {
  size_t dead = 0;
  for (const SegmentPtr& page : pages_) dead += page.use_count() == 1 ? page->size() : 0;
  return dead > 0 && dead >= size();
}

void SavedChain::save(KeyGroup& group, bool prefers_changes) {
  const bool is_cheap = !prefers_changes && !segments_.empty() &&
                        (whole_saves_left_ > 0 || (segments_.size() == 1 && segments_[0]->size() < kSmallGroup));
  EntryWriter out(segments_.empty() || is_cheap || group.empty() || is_shared_ || has_much_dead_weight());
  is_shared_ = false;
  if (out.is_whole()) pages_.clear();
  detail::encode_with_pages(pages_, [&] { group.save(out); });
  if (out.is_whole()) segments_.clear();
  if (group.empty()) return;
  segments_.push_back(out.finish());
  if (!out.is_churning()) {
    whole_saves_left_ = 0;
  } else if (out.is_whole()) {
    whole_saves_left_ = std::max(0, whole_saves_left_ - 1);
  } else if (2 * segments_.back()->size() >= segments_.front()->size()) {
    whole_saves_left_ = kWholeSavesInARow;
  }
}

void SavedChain::restore(KeyGroup& group, HashRange hashes) {
  if (segments_.empty()) return;
  const EntryReader in(segments_, hashes);
  detail::decode_with_pages(pages_, [&] { group.load(in); });
  is_shared_ = in.has_skipped();
}

void SavedChain::write_out(SegmentStore& store) const {
  for (const SegmentPtr& segment : segments_) store.write_out(*segment);
  for (const SegmentPtr& page : pages_) store.write_out(*page);
}

std::optional<SavedChain::Merge> SavedChain::plan_merge() const {
  if (whole_saves_left_ > 0) return std::nullopt;
  // A segment is merged once those after it are as large together, so each byte is copied a logarithmic number of
  // times.
  std::optional<Merge> chosen;
  size_t later = 0;
  for (size_t first = segments_.size(); first-- > 0;) {
    if (later >= segments_[first]->size() && (first == 0 || segments_.size() - first >= kPartsWorthMerging)) {
      chosen = {{segments_.begin() + static_cast<ptrdiff_t>(first), segments_.end()}, first == 0};
    }
    later += segments_[first]->size();
  }
  return chosen;
}

void SavedChain::apply(const Merge& merge) {
  const auto first = std::search(segments_.begin(), segments_.end(), merge.parts.begin(), merge.parts.end());
  if (!merge.merged || first == segments_.end()) return;
  *first = merge.merged;
  segments_.erase(first + 1, first + static_cast<ptrdiff_t>(merge.parts.size()));
}

}  // namespace millrace
