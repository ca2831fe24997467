#pragma once

#include <millrace/engine/schema/scalar_text.hpp>

#include <memory>

namespace millrace {

/// Reads JSON texts, one at a time, into anything that has a Layout. Nothing of one text affects the next.
/// Used by one thread at a time. A copy has the same rules and buffers of its own.
class JsonReader {
 public:
  /// How deep arrays and objects may lie within each other.
  static constexpr int kMaxDepth = 256;

  explicit JsonReader(TextRules rules = {});
  JsonReader(const JsonReader& other) : JsonReader(other.rules_) {}
  JsonReader& operator=(const JsonReader&) = delete;
  ~JsonReader();

  /// Overwrites `slot` from `text`, which kPadding readable bytes follow. Keys that the layout lacks are skipped, and
  /// missing keys are null. Throws BadRecord, naming the field and the cause.
  void read_padded(std::string_view text, const Layout& layout, void* slot);
  /// The same for any text, at the cost of a copy.
  void read(std::string_view text, const Layout& layout, void* slot);

 private:
  class Parser;

  TextRules rules_;
  std::unique_ptr<Parser> parser_;
  Encoder copy_;
};

}  // namespace millrace
