#pragma once

#include <millrace/connectors/tables/text_properties.hpp>
#include <millrace/engine/sql/data/type.hpp>

namespace millrace::tables {

/// All that reading some text as rows depends on, besides its properties.
struct TextShape {
  Format format = Format::lines;
  /// Named as the text spells them.
  sql::Columns columns;
  /// The columns are from a sample, rather than from the user or the format.
  bool is_guessed = false;
  /// 0, unknown or empty where each file is to settle it.
  char separator = '\0';
  char decimal_mark = '\0';
  DateOrder date_order = DateOrder::unknown;
  std::optional<bool> header;
  /// Not every file has every column.
  bool files_differ = false;
  /// How many rows the sample had, and an estimate for the whole.
  uint64_t sampled_rows = 0;
  std::optional<uint64_t> rows;

  /// The properties' options, with what they leave open filled in.
  CsvOptions options(const TextProperties& properties) const;

  /// For GraphBuilder::learn(), so checkpoints hold it: a version (1), then the members in order as varints. A type is
  /// its id, digits and scale, then its counted columns, and a column is its sized name and its type.
  std::string encode() const;
  static TextShape decode(std::string_view bytes);
};

}  // namespace millrace::tables
