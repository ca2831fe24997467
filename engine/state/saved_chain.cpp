#include <millrace/engine/state/saved_chain.hpp>

#include <algorithm>

namespace millrace {

namespace {
constexpr size_t kSmallGroup = size_t{2} << 10;
constexpr int kWholeSavesInARow = 8;
constexpr size_t kPartsWorthMerging = 8;
}  // namespace

size_t SavedChain::Merge::size() const {
  size_t total = 0;
  for (const SegmentPtr& part : parts) total += part->size();
  return total;
}

void SavedChain::save(KeyGroup& group, bool prefers_changes) {
  const bool is_cheap = !prefers_changes && !segments_.empty() &&
                        (whole_saves_left_ > 0 || (segments_.size() == 1 && segments_[0]->size() < kSmallGroup));
  EntryWriter out(segments_.empty() || is_cheap || group.empty());
  group.save(out);
  if (out.is_whole()) segments_.clear();
  if (group.empty()) return;
  segments_.push_back(out.finish());
  if (out.is_whole()) {
    whole_saves_left_ = std::max(0, whole_saves_left_ - 1);
  } else if (2 * segments_.back()->size() >= segments_.front()->size()) {
    whole_saves_left_ = kWholeSavesInARow;
  }
}

void SavedChain::restore(KeyGroup& group) const {
  if (!segments_.empty()) group.load(EntryReader(segments_));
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
