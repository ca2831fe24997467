#pragma once

#include <millrace/engine/schema/layout.hpp>

#include <deque>
#include <map>
#include <span>

namespace millrace::avro {

enum class Form : uint8_t {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  fixed,
  enumeration,
  array,
  map,
  record,
  choice
};

/// A node of an Avro schema. A record may lead back to itself.
struct Type {
  Form form = Form::null;
  /// What its logical type makes of it: a date, a time, a timestamp or a decimal.
  std::optional<Kind> logical;
  /// Of a time or a timestamp: the nanoseconds in one count.
  int64_t tick = 0;
  /// Of a decimal.
  int precision = 0;
  int scale = 0;
  /// Of a fixed.
  size_t size = 0;
  /// A record's fields, a union's branches, or the item of an array or a map.
  std::vector<const Type*> parts;
  /// A record's fields, or an enum's symbols, which kPadding readable bytes follow.
  std::vector<std::string> names;
  /// Its values take no bytes.
  bool is_empty = false;
  /// For messages, as in "long (timestamp-millis)".
  std::string label;
};

/// A parsed schema. It never changes, and any thread may use it.
class Types {
 public:
  /// How deep the types of a schema, and the values of a message, may lie within each other.
  static constexpr int kMaxDepth = 100;

  /// The last of the texts is the schema, which may use the names that those before it define. Throws BadRecord.
  explicit Types(std::span<const std::string> texts);
  Types(const Types&) = delete;
  Types& operator=(const Types&) = delete;

  const Type& root() const { return *root_; }

 private:
  std::deque<Type> all_;
  const Type* root_ = nullptr;
};

/// The text of a schema that can hold every value of a layout. Throws Error if Avro has none.
std::string schema_for(const Layout& layout, const std::string& record_name, int decimal_scale);

}  // namespace millrace::avro
