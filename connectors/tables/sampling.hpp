#pragma once

#include <millrace/connectors/tables/inference.hpp>
#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/files/file_system.hpp>

namespace millrace::tables {

struct Sample {
  std::vector<SamplePiece> pieces;
  /// About how many bytes of text the pieces stand for, if that is known.
  std::optional<double> bytes;
};

/// The start of a few files, and of a large plain one some later places too. With `follow`, a file's last line may not
/// be complete yet. Throws IoError.
Sample sample_files(FileSystem& files, const std::vector<std::string>& paths, const std::string& encoding, bool follow);

/// Standard input or a pipe, whose start is kept while it is sampled. Used by one thread at a time.
class SampledStream : public std::enable_shared_from_this<SampledStream> {
 public:
  SampledStream(std::unique_ptr<InputFile> file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  /// Takes what comes within a moment of its first line, and then waits only for as long as `is_enough` is false.
  Sample sample(const std::string& encoding, FunctionRef<bool(const Sample&)> is_enough);
  /// All of it, from its start. Throws IoError the second time.
  std::unique_ptr<InputFile> take();

 private:
  class View;

  void check_not_taken() const;

  std::unique_ptr<InputFile> file_;
  std::string name_;
  std::string start_;
  bool has_ended_ = false;
  bool is_taken_ = false;
};

}  // namespace millrace::tables
