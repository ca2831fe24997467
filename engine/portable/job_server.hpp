#pragma once

#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/portable/loopback_process.hpp>

namespace millrace::portable {

/// The job server that --jobServer names, running where only this machine can reach it. It ends with this object or
/// this process. One thread at a time.
class JobServer {
 public:
  /// Returns before it listens. Throws Error if it cannot be started or kept from other hosts.
  explicit JobServer(const PipelineOptions& options);

  const std::string& endpoint() const { return endpoint_; }
  /// Throws Error if it has ended, with the cause that its output gives.
  void check() const;

 private:
  /// A new folder, which is removed again.
  struct Folder {
    explicit Folder(const std::string& parent);
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    std::string path;
  };

  ChildCommand command_for(const PipelineOptions& options, const std::string& port);

  Folder scratch_;
  std::optional<Folder> staging_;
  std::string endpoint_;
  std::optional<LoopbackProcess> process_;
};

}  // namespace millrace::portable
