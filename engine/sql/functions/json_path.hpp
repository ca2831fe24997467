#pragma once

#include <millrace/engine/coders/bytes.hpp>

#include <optional>
#include <string>
#include <vector>

namespace millrace::sql {

/// The way to one value in a JSON text, such as `$.a."b c"[0]`.
class JsonPath {
 public:
  struct Step {
    std::string key;
    /// Set for an array's item.
    std::optional<size_t> index;
  };

  /// Throws BadRecord if it is malformed.
  explicit JsonPath(std::string_view text);

  const std::vector<Step>& steps() const { return steps_; }

 private:
  std::vector<Step> steps_;
};

/// Looks into JSON texts. One thread at a time uses it.
class JsonFinder {
 public:
  static constexpr int kDeepest = 500;
  enum class Found : uint8_t { nothing, null, scalar, container };

  JsonFinder();
  ~JsonFinder();

  /// Finds nothing unless all of `text` is valid. Sets `out` to a string's characters, or the compact JSON of anything
  /// else. Throws BadRecord past the limit of nesting.
  Found find(std::string_view text, const JsonPath& path, Encoder& out);

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace millrace::sql
