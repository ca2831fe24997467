#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace millrace {

/// The base of all that the library throws. Its text says what went wrong, where, and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An unknown, missing or unreadable option.
class OptionError : public Error {
 public:
  using Error::Error;
};

/// A pipeline that cannot run. Thrown while it is built, or by run() before any record is read.
class GraphError : public Error {
 public:
  using Error::Error;
};

/// Throw this from user code when the element in hand is at fault, not the job. --onBadRecord decides what follows.
class BadRecord : public Error {
 public:
  using Error::Error;
};

/// A failure while the job ran. The exception that caused it is nested: see std::rethrow_if_nested.
class JobError : public Error, public std::nested_exception {
 public:
  JobError(std::string transform, const std::string& cause)
      : Error(transform + ": " + cause), transform_(std::move(transform)) {}

  /// The full name of the transform that failed.
  const std::string& transform() const { return transform_; }

 private:
  std::string transform_;
};

}  // namespace millrace
