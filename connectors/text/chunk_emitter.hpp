#pragma once

#include <millrace/connectors/text/file_source.hpp>
#include <millrace/connectors/text/record_reader.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace {

/// Splits a chunk into records, rejects those that are too long or not UTF-8, and gives the rest to `decoder` in
/// batches that point into the chunk.
void emit_chunk(const Chunk& chunk, const RecordReader& reader, const FileDecoder& decoder, bool checks_utf8,
                Turn& turn);

}  // namespace millrace
