#pragma once

#include <millrace/engine/schema/cell.hpp>
#include <millrace/engine/schema/schema.hpp>

#include <memory>
#include <string>
#include <vector>

namespace millrace::sql {

/// What a Cell of each type holds.
enum class TypeId : uint8_t {
  /// Of a bare NULL.
  null,
  boolean,
  tinyint,
  smallint,
  integer,
  bigint,
  /// wide(), with the type's scale.
  decimal,
  /// real(), rounded to a float.
  float32,
  float64,
  varchar,
  varbinary,
  /// Days since 1970.
  date,
  /// Nanoseconds since midnight.
  time,
  /// Microseconds since 1970, in UTC.
  timestamp,
  /// Microseconds.
  interval,
  /// Months.
  month_interval,
  array,
  map,
  row,
};

/// Which of a Cell's accessors a type uses.
enum class Storage : uint8_t { integer, wide, real, text, items };

struct Column;
using Columns = std::vector<Column>;

/// A SQL type. Every type has NULL among its values. Cheap to copy.
class Type {
 public:
  /// Any but decimal, array, map and row.
  Type(TypeId id = TypeId::null) : id_(id) {}  // NOLINT(google-explicit-constructor)
  static Type decimal(int digits, int scale);
  static Type array(Type item);
  static Type map(Type key, Type value);
  static Type row(Columns fields);

  TypeId id() const { return id_; }
  int digits() const { return digits_; }
  int scale() const { return scale_; }
  /// An array's item; a map's key and value; a row's fields.
  const Columns& parts() const;
  /// The type of items()[index] of such a Cell.
  const Type& item_type(size_t index) const;

  bool is_integer() const { return id_ >= TypeId::tinyint && id_ <= TypeId::bigint; }
  bool is_real() const { return id_ == TypeId::float32 || id_ == TypeId::float64; }
  bool is_number() const { return id_ >= TypeId::tinyint && id_ <= TypeId::float64; }
  Storage storage() const {
    if (id_ >= TypeId::array) return Storage::items;
    if (id_ == TypeId::varchar || id_ == TypeId::varbinary) return Storage::text;
    return is_real() ? Storage::real : id_ == TypeId::decimal ? Storage::wide : Storage::integer;
  }
  /// Whether its cells point to memory elsewhere.
  bool is_indirect() const { return storage() >= Storage::text; }

  bool operator==(const Type& other) const;

 private:
  TypeId id_;
  uint8_t digits_ = 0;
  uint8_t scale_ = 0;
  std::shared_ptr<const Columns> parts_;
};

struct Column {
  std::string name;
  Type type;

  bool operator==(const Column&) const = default;
};

/// As SQL writes it, such as `ARRAY<DECIMAL(10, 2)>`.
std::string to_string(const Type& type);

/// Beam's decimal has no fixed scale, and becomes DECIMAL(38, 9). A uint64 becomes BIGINT.
Type type_of(const FieldType& type);
Columns columns_of(const Schema& schema);

}  // namespace millrace::sql
