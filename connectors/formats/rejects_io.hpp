#pragma once

#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/runtime/reject.hpp>

namespace millrace {
class JsonReader;
}

/// The records that a job rejected, as input. docs/bad-records.md has the details.
namespace millrace::RejectsIO {

class Read : public FileReadSettings<Read> {
 public:
  explicit Read(std::string place) : place_(std::move(place)) {}

  static std::string_view name() { return "RejectsIO.Read"; }
  PCollection<Reject> expand(const PBegin& begin) const;

 private:
  std::string place_;
};

/// `place` is a job's directory, its rejects folder, or a pattern that matches files from there.
inline Read read(std::string place) { return Read(std::move(place)); }

/// One line of such a file, outside a pipeline. Throws Error.
Reject parse_line(std::string_view text, JsonReader& json);

}  // namespace millrace::RejectsIO
