#include <millrace/engine/state/window_table.hpp>

namespace millrace {

void WindowSplitter::split(const MetaColumn<Window>& windows, Selection rows,
                           FunctionRef<void(const Window&, Selection)> visit) {
  if (windows.is_uniform()) {
    visit(windows[0], rows);
    return;
  }
  const Window* each = &windows[0];
  matching_.resize(rows.size);
  others_.resize(rows.size);
  // A pass takes out one window. Disorder seldom spans more than a few; once passes stop paying, take runs as they
  // come.
  for (size_t looked_at = 0, budget = 8 * rows.size; rows.size > 0;) {
    const Window window = each[rows[0]];
    size_t matches = 0;
    size_t rest = 0;
    for (size_t i = 0; i < rows.size; ++i) {
      const auto row = static_cast<uint32_t>(rows[i]);
      const bool match =
          ((each[row].end.millis() ^ window.end.millis()) | (each[row].start.millis() ^ window.start.millis())) == 0;
      matching_[matches] = others_[rest] = row;
      matches += match ? 1 : 0;
      rest += match ? 0 : 1;
    }
    visit(window, {matching_.data(), matches});
    looked_at += rows.size;
    const bool paid = matches * 64 >= rows.size;
    rows = {others_.data(), rest};
    if (!paid || looked_at >= budget) break;
  }
  for (size_t first = 0, end = 0; first < rows.size; first = end) {
    const Window& window = each[rows.list[first]];
    while (end < rows.size && each[rows.list[end]] == window) ++end;
    visit(window, {rows.list + first, end - first});
  }
}

}  // namespace millrace
