#pragma once

#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/sql/data/type.hpp>

namespace millrace::sql {

/// Writes values of one type as CAST to VARCHAR does. Nested ones become JSON.
class CellText {
 public:
  explicit CellText(const Type& type);

  /// `cell` is not NULL.
  void write(const Cell& cell, Encoder& out) const;

 private:
  TypeId id_;
  Layout layout_;
};

/// Each reads what CellText writes: microseconds from `-1 02:03:04.5`, where the days may be left out, and months from
/// `-1-2`.
std::optional<int64_t> try_parse_interval(std::string_view text);
std::optional<int64_t> try_parse_month_interval(std::string_view text);

}  // namespace millrace::sql
