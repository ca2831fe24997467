#pragma once

#include <millrace/engine/monitor/screen.hpp>
#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/sql/data/type.hpp>

namespace millrace::cli {

using monitor::show;
using monitor::Shown;

/// Lays records out in aligned columns, with numbers to the right.
class Grid {
 public:
  using Row = std::vector<Shown>;

  explicit Grid(const sql::Columns& columns);

  /// Widens the columns to fit it.
  Row take(const Cell* record);
  /// Narrows the widest columns, as far as makes sense, until a line is no wider than this. Values are then cut.
  void squeeze(size_t width);

  std::string line(const Row& row) const;
  std::string header() const { return line(names_); }
  std::string rule() const;

 private:
  struct Track {
    Layout layout;
    bool is_number = false;
    size_t width = 0;
  };

  std::vector<Track> tracks_;
  Row names_;
  bool cuts_ = false;
};

/// Such as "(3 rows)".
std::string count_line(size_t rows, size_t hidden = 0);

}  // namespace millrace::cli
