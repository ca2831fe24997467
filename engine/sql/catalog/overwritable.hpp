#pragma once

namespace millrace::sql {

/// A second base for a Table whose rows a finite write replaces. Only such a table takes INSERT OVERWRITE.
class Overwritable {
 public:
  Overwritable() = default;
  Overwritable(const Overwritable&) = delete;
  Overwritable& operator=(const Overwritable&) = delete;
  virtual ~Overwritable() = default;

  /// Whether there is something that such a write would replace.
  virtual bool is_occupied() const = 0;
};

}  // namespace millrace::sql
