#pragma once

#include <millrace/connectors/tables/text_shape.hpp>

#include <span>

// From a sample of text to its format and columns. Nothing here touches a file. Lines that cannot be read are passed
// over, since reading will refuse them with their place.

namespace millrace::tables {

/// Consecutive whole lines.
struct SamplePiece {
  Encoder text;
  /// Otherwise it is from later in the file of the piece before it.
  bool starts_file = true;
};

/// The format is the properties', or else what the content suggests. `declared` columns are kept, under the names that
/// the text has for them. Throws Error if the text has no columns.
TextShape infer_shape(std::span<const SamplePiece> pieces, const TextProperties& properties,
                      const sql::Columns& declared = {});
/// The same for records that stand alone, as messages do. They have no header unless the properties say so.
TextShape infer_shape(std::span<const std::string_view> records, TextProperties properties,
                      const sql::Columns& declared = {});

/// Declared columns under the names that were found for them. Names match in any case in SQL, and exactly in readers.
sql::Columns respelled(sql::Columns declared, const sql::Columns& found);

// The parts of the above. kPadding readable bytes follow each record.

TextShape infer_json(std::span<const std::string_view> records);
TextShape infer_csv(std::span<const SamplePiece> pieces, const TextProperties& properties);
/// Whether text that nothing calls CSV is regular enough to be taken for it.
bool looks_like_csv(const SamplePiece& start);

/// A table has no more columns than this, and an object with more keys than kMostFields is a MAP.
inline constexpr size_t kMostColumns = 20'000;
inline constexpr size_t kMostFields = 200;

}  // namespace millrace::tables
