#pragma once

#include <millrace/connectors/cloud/credentials.hpp>

#include <memory>
#include <string>

namespace millrace::cloud {

/// Google's application default credentials, with the scope cloud-platform. They are the first of:
/// 1. the file that GOOGLE_APPLICATION_CREDENTIALS names, of a service account or an authorized user;
/// 2. application_default_credentials.json in CLOUDSDK_CONFIG or ~/.config/gcloud;
/// 3. those of the metadata server, at GCE_METADATA_HOST if that is set, unless NO_GCE_CHECK is true.
/// A file's tokens come from its token_uri, else CLOUDSDK_AUTH_TOKEN_HOST, else Google. Nothing is looked for until the
/// first call. Thread-safe.
class GoogleCredentials {
 public:
  GoogleCredentials();
  ~GoogleCredentials();

  /// Adds an access token as the Authorization header, and the quota project if there is one. The token is kept until
  /// shortly before it expires. Returns false, and adds nothing, if there are no credentials anywhere. Throws
  /// CredentialsError.
  bool authorize(http::Headers& headers);
  /// Makes the next authorize() fetch a new token: for when a service has answered 401.
  void forget_token();
  /// For an error, after authorize(): whose credentials these are, or that none were found and how to give some.
  std::string describe() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::cloud
