#pragma once

#include <millrace/engine/schema/kind.hpp>

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

struct Field;

/// The names and types of a Row's fields. It never changes, so it is cheap to copy and any thread may use it.
class Schema {
 public:
  /// How deep arrays, maps and rows may lie within each other.
  static constexpr int kMaxDepth = 32;

  /// No fields.
  Schema() = default;
  /// Throws Error for a repeated name or too deep a nesting. `encoding_order` lists the fields' indexes in the order in
  /// which they are encoded, if that is not their own.
  explicit Schema(std::vector<Field> fields, std::vector<size_t> encoding_order = {});
  Schema(std::initializer_list<Field> fields);

  const std::vector<Field>& fields() const;
  size_t size() const;
  const Field& operator[](size_t index) const;
  const std::vector<size_t>& encoding_order() const;
  int depth() const;

  std::optional<size_t> find(std::string_view name) const;
  /// Throws Error if there is no such field.
  size_t index_of(std::string_view name) const;
  void check_index(size_t index) const;

  /// Equal schemas, and only they, have equal signatures. from_proto() reads one.
  const std::string& signature() const;
  bool operator==(const Schema& other) const { return data_ == other.data_ || signature() == other.signature(); }

  /// The Schema message of Beam's schema.proto. Its id follows from its contents.
  std::string to_proto() const;
  /// A logical type that is not one of Kind's becomes its representation; descriptions and options are left out.
  /// Throws DecodeError.
  static Schema from_proto(std::string_view bytes);

 private:
  struct Data;
  const Data& data() const;

  std::shared_ptr<const Data> data_;
};

struct FieldType {
  /// Any kind but array, map and row.
  FieldType(Kind scalar = Kind::string) : kind(scalar) {}  // NOLINT(google-explicit-constructor)
  static FieldType array(FieldType item);
  static FieldType map(FieldType key, FieldType value);
  static FieldType row(Schema fields);
  static FieldType optional(FieldType type);

  Kind kind;
  bool nullable = false;
  TimePrecision precision = TimePrecision::micros;
  /// An array's item; a map's key and value.
  std::vector<FieldType> parts;
  /// A row's fields.
  Schema schema;

  bool operator==(const FieldType&) const = default;
};

struct Field {
  std::string name;
  FieldType type;

  bool operator==(const Field&) const = default;
};

/// As in `row<id: int64, tags: array<string>, note: string?>`.
std::string to_string(const FieldType& type);
std::string to_string(const Schema& schema);
const char* to_string(Kind kind);

}  // namespace millrace
