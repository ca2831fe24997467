#pragma once

#include <millrace/engine/options/pipeline_options.hpp>

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace millrace::dataflow {

inline constexpr std::string_view kUsualEndpoint = "https://dataflow.googleapis.com";

/// A value that goes into the job's description as it is.
struct JobField {
  using Value = std::variant<std::string, int, bool>;

  /// A JSON pointer. One that ends in /- adds to a list.
  std::string pointer;
  Value value;
};

/// The options that concern Dataflow, checked. No location or URL ends in a slash.
struct Settings {
  std::string endpoint;
  std::string project;
  std::string region;
  std::string temp_location;
  std::string staging_location;
  std::string image;
  /// The job is left to run once it has been created.
  bool detaches = false;
  std::vector<JobField> fields;

  /// Throws OptionError.
  static Settings read(const PipelineOptions& options);
};

/// --jobName, spelled as Dataflow demands. Only one active job can have a name, so a finite job that the user has not
/// named gets a random ending.
std::string job_name_for(const PipelineOptions& options, bool is_bounded);

}  // namespace millrace::dataflow
