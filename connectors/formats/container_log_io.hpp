#pragma once

#include <millrace/connectors/formats/records.hpp>

// The log files of containers, with their split lines joined. docs/logs.md has the details.

namespace millrace {

/// Docker's json-file, or what containerd and CRI-O write for Kubernetes.
enum class ContainerFormat : uint8_t { docker, cri };

/// A line that a container wrote.
struct ContainerLogEntry {
  Timestamp ts;
  /// "stdout" or "stderr".
  std::string stream;
  /// Without its line end.
  std::string message;
};
BOOST_DESCRIBE_STRUCT(ContainerLogEntry, (), (ts, stream, message))

namespace detail {

AnyCollection read_container_logs(const PBegin& begin, const std::string& pattern, FileReadOptions options,
                                  ContainerFormat format, const LaidOut& target);

}  // namespace detail

namespace ContainerLogIO {

template <Element T>
class Read : public FileReadSettings<Read<T>> {
 public:
  Read(std::string pattern, ContainerFormat format, detail::LaidOut target)
      : pattern_(std::move(pattern)), format_(format), target_(std::move(target)) {}

  /// Takes messages as they are, valid UTF-8 or not.
  Read as_bytes() const { return this->with(&FileReadOptions::checks_utf8, false); }

  static const char* name() { return "ContainerLogIO.Read"; }
  PCollection<T> expand(const PBegin& begin) const {
    return PCollection<T>(detail::read_container_logs(begin, pattern_, this->read_options(), format_, target_));
  }

 private:
  std::string pattern_;
  ContainerFormat format_;
  detail::LaidOut target_;
};

/// T has some of ContainerLogEntry's fields.
template <detail::Record T = ContainerLogEntry>
Read<T> read(std::string pattern, ContainerFormat format) {
  return {std::move(pattern), format, detail::LaidOut::of<T>()};
}
inline Read<Row> read(std::string pattern, ContainerFormat format, const Schema& schema) {
  return {std::move(pattern), format, detail::LaidOut::rows(schema)};
}

}  // namespace ContainerLogIO
}  // namespace millrace
