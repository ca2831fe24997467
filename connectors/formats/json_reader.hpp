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

  /// In `whole_rows`, which are layouts or parts of them, a key that has a value and no member is refused.
  explicit JsonReader(TextRules rules = {}, std::vector<const Layout*> whole_rows = {});
  JsonReader(const JsonReader& other) : JsonReader(other.rules_, other.whole_rows_) {}
  JsonReader& operator=(const JsonReader&) = delete;
  ~JsonReader();

  /// Overwrites `slot` from `text`, which kPadding readable bytes follow. Keys that the layout lacks are skipped, and
  /// missing keys are null. A string in a Cell takes any other value as its JSON text. Throws BadRecord, naming the
  /// field and the cause.
  void read_padded(std::string_view text, const Layout& layout, void* slot);
  /// The same for any text, at the cost of a copy.
  void read(std::string_view text, const Layout& layout, void* slot);

  const TextRules& rules() const { return rules_; }
  bool is_whole(const Layout& row) const;
  /// Whether a string, number or boolean that starts with `first` is for read_scalar().
  bool takes_scalar(const Layout& layout, char first) const;

 private:
  class Parser;

  TextRules rules_;
  std::vector<const Layout*> whole_rows_;
  std::unique_ptr<Parser> parser_;
  Encoder copy_;
};

}  // namespace millrace
