#pragma once

#include <millrace/connectors/cloud/aws_settings.hpp>
#include <millrace/connectors/cloud/aws_signature.hpp>
#include <millrace/connectors/cloud/credentials.hpp>

#include <mutex>

namespace millrace::cloud {

/// AWS's standard chain, which docs/cloud-storage.md lists. Nothing is looked for until the first call. Thread-safe.
class AwsCredentials {
 public:
  /// Borrows the settings.
  explicit AwsCredentials(const AwsSettings& settings) : settings_(settings) {}

  /// Empty keys if there are none anywhere. Temporary ones are renewed before they expire. Throws CredentialsError.
  AwsKeys keys();
  /// Makes the next keys() look again: for when a service says that they have expired.
  void forget();
  /// For an error, after keys(): where they are from, or that none were found and how to give some.
  std::string describe() const;

 private:
  const AwsSettings& settings_;
  mutable std::mutex mutex_;
  AwsKeys keys_;
  std::string source_;
  Lease lease_;
};

}  // namespace millrace::cloud
