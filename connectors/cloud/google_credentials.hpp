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

  /// Gives `transport` the request with an access token and the quota project, or as it is if there are no credentials
  /// anywhere. A token is kept until shortly before it expires. If the service refuses it, or refuses a request without
  /// one, credentials are fetched anew and the request goes once more. Throws CredentialsError.
  http::Response send(const http::Request& request, FunctionRef<http::Response(const http::Request&)> transport);
  /// For an error, after send(): whose credentials these are, or that none were found and how to give some.
  std::string describe() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::cloud
