#include "positions.hpp"

#include <millrace/connectors/kafka/positions.hpp>
#include <millrace/connectors/text/file_positions.hpp>
#include <millrace/engine/coders/coders.hpp>

#include <fmt/core.h>

namespace millrace::cli {
namespace {

using Positions = std::vector<InputPosition>;

std::string_view aspect(const SavedNode& node, const std::string& name) {
  const auto found = node.signature.find(name);
  return found == node.signature.end() ? std::string_view() : found->second;
}

Positions counted(const char* input, const char* unit, uint64_t next) {
  const auto offset = static_cast<int64_t>(next);
  return {{.input = input, .offset = offset, .words = fmt::format("at {} {}", unit, offset)}};
}

Positions of_files(std::string_view saved, bool is_endless) {
  // Whole files are read by an endless job too, if their names keep coming.
  try {
    if (is_endless) return tailed_file_positions(saved);
  } catch (const DecodeError&) {  // NOLINT(bugprone-empty-catch)
  }
  return stored_file_positions(saved);
}

/// A checkpoint knows a source only by its `settings`: the payload of its SourceDefinition.
Positions decode(std::string_view settings, bool is_endless, std::string_view saved) {
  const auto has = [&](std::string_view part) { return settings.find(part) != std::string_view::npos; };
#ifdef MILLRACE_WITH_KAFKA
  if (settings.starts_with("kafka topics=")) return kafka::partition_positions(saved);
#endif
  if (has(" pattern=") && has(" encoding=")) return of_files(saved, is_endless);
  Decoder in(saved);
  if (settings.starts_with("nexmark ")) return counted("Nexmark", "event", in.varint());
  if (settings.starts_with('[') && settings.ends_with(')')) return counted("a sequence", "number", in.varint());
  if (settings.ends_with(" values")) return counted("values in memory", "value", in.varint());
  Decoder::fail("it is another kind of source");
}

}  // namespace

Positions positions_of(const SavedNode& node) {
  constexpr std::string_view kMark = "splittable ";
  const std::string_view settings = aspect(node, "settings");
  Positions positions;
  if (!settings.starts_with(kMark) || node.state.segments.empty()) return positions;
  const std::shared_ptr<const Encoder> bytes = node.state.segments[0]->read();
  for (Decoder in(bytes->view()); in.remaining() > 0;) {
    const SavedSplit split = SavedSplit::decode(in);
    if (!split.can_replay) {
      positions.push_back({.words = "none: it cannot be read again"});
      continue;
    }
    try {
      const Positions own = decode(settings.substr(kMark.size()), aspect(node, "input") == "endless", split.bytes);
      positions.insert(positions.end(), own.begin(), own.end());
    } catch (const DecodeError&) {
      positions.push_back({.words = fmt::format("{} bytes, in the source's own format", split.bytes.size())});
    }
  }
  return positions;
}

}  // namespace millrace::cli
