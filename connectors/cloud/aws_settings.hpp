#pragma once

#include <map>
#include <string>
#include <string_view>

namespace millrace::cloud {

/// What the environment and AWS's two shared files say, as they were when it was made.
class AwsSettings {
 public:
  /// Throws CredentialsError if a file cannot be read, or lacks the profile that AWS_PROFILE names.
  AwsSettings();

  /// The one that is chosen.
  const std::string& profile() const { return profile_; }
  /// Empty if it is not set.
  std::string get(const std::string& profile, const std::string& name) const;

  /// us-east-1 unless one is set.
  std::string region() const;
  /// The base URL that is set for "S3" or "STS". Empty means AWS's own.
  std::string endpoint(std::string_view service) const;
  /// The authorities to trust. Empty means the system's.
  std::string ca_file() const;

 private:
  void read(const std::string& path, bool is_config);

  std::map<std::string, std::map<std::string, std::string>> profiles_;
  std::string profile_;
};

/// Whether `name` can be a region's, and so part of a host's name.
bool is_region(std::string_view name);
/// As s3.eu-west-1.amazonaws.com.
std::string aws_host(std::string_view service, std::string_view region);

}  // namespace millrace::cloud
