#pragma once

#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace {

/// The file that a chunk is from, and how it is read.
struct ChunkContext {
  const std::string& path;
  const Framing& framing;
  const FileDecoder& decoder;
  const FileReadOptions& options;
  /// Asked for a message, if the chunk does not know. Without an answer, places are given in bytes.
  FunctionRef<std::optional<uint64_t>()> lines_before;
};

/// Splits a chunk into records, rejects those that are too long or not UTF-8, and gives the rest to the decoder in
/// batches that point into the chunk.
void emit_chunk(const Chunk& chunk, const ChunkContext& file, Turn& turn);

/// Runs one of a decoder's functions, and puts the file's name before what it throws.
template <class Action>
std::invoke_result_t<Action> in_file(const std::string& path, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw IoError(path + ": " + error.what());
  }
}

}  // namespace millrace
