#pragma once

#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/sql/settings.hpp>

#include <map>
#include <span>

namespace millrace::cli {

enum class Format : uint8_t { table, csv, jsonl };

/// What follows `millrace sql`.
struct Arguments {
  /// Its job name is empty unless one was given.
  PipelineOptions pipeline;
  sql::Settings settings;
  Format format = Format::csv;
  std::map<std::string, std::string> parameters;
  /// At most one of these is set.
  std::optional<std::string> statements;
  std::optional<std::string> file;
};

/// Gives nothing if it has printed the help. Throws OptionError.
std::optional<Arguments> parse_arguments(std::span<const char* const> words);

}  // namespace millrace::cli
