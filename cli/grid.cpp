#include "grid.hpp"

#include <millrace/engine/sql/data/record.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::cli {

namespace {
constexpr std::string_view kSeparator = " | ";
constexpr size_t kNarrowest = 8;
/// One long value does not pad all other rows beyond this.
constexpr size_t kWidest = 200;
}  // namespace

Grid::Grid(const sql::Columns& columns) {
  for (const sql::Column& column : columns) {
    names_.push_back(show(column.name));
    tracks_.push_back({sql::cell_layout(column.type), column.type.is_number(), names_.back().width});
  }
}

Grid::Row Grid::take(const Cell* record) {
  Row row;
  Encoder text;
  for (Track& track : tracks_) {
    text.clear();
    record->is_null() ? text.raw("NULL") : show_text(track.layout, record, text);
    ++record;
    track.width = std::max(track.width, std::min(kWidest, row.emplace_back(show(text.view())).width));
  }
  return row;
}

void Grid::squeeze(size_t width) {
  size_t total = 0;
  for (const Track& track : tracks_) total += track.width + kSeparator.size();
  const auto slack = [](const Track& track) { return track.is_number ? 0 : track.width; };
  for (; total > width + kSeparator.size(); --total) {
    Track& widest = *std::max_element(tracks_.begin(), tracks_.end(),
                                      [&](const Track& a, const Track& b) { return slack(a) < slack(b); });
    if (slack(widest) <= kNarrowest) break;
    --widest.width;
  }
  cuts_ = true;
}

std::string Grid::line(const Row& row) const {
  std::string text;
  for (size_t at = 0; at < tracks_.size(); ++at) {
    const Track& track = tracks_[at];
    const Shown cell = cuts_ ? show(row[at].text, track.width) : row[at];
    const size_t padding = track.width - std::min(track.width, cell.width);
    if (at > 0) text += kSeparator;
    if (track.is_number) text.append(padding, ' ');
    text += cell.text;
    if (!track.is_number && at + 1 < tracks_.size()) text.append(padding, ' ');
  }
  return text;
}

std::string Grid::rule() const {
  std::string text;
  for (const Track& track : tracks_) text.append(&track == tracks_.data() ? "" : "-+-").append(track.width, '-');
  return text;
}

std::string count_line(size_t rows, size_t hidden) {
  return fmt::format("({} row{}{})", rows, rows == 1 ? "" : "s",
                     hidden > 0 ? fmt::format(", {} not shown", hidden) : "");
}

}  // namespace millrace::cli
