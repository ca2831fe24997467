#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <array>

namespace millrace::sql {

/// A column that a query uses.
struct Wanted {
  size_t position = 0;
  /// Of a ROW: if there are any, only these of its fields are used, and the others may be left NULL.
  std::vector<Wanted> fields;
};

/// What a row of an updating result says.
enum class Change : uint8_t { insert, update_before, update_after, remove };
inline constexpr std::array<std::string_view, 4> kChangeNames{"+I", "-U", "+U", "-D"};
constexpr bool retracts(Change change) { return change == Change::update_before || change == Change::remove; }

struct ResultOrder {
  size_t position = 0;
  bool is_descending = false;
  bool nulls_first = false;
};

/// The rows of a query, for a table, the terminal or a program to take.
struct Result {
  /// Records of `columns`. Those of an updating result have one more cell, a Change. An update_after comes straight
  /// after its update_before, in the same batch.
  AnyCollection records;
  Columns columns;
  bool is_updating = false;
  /// Positions of columns in which no two rows agree, if such are known.
  std::optional<std::vector<size_t>> key;
  /// Of an updating result, whose changes come in no order: how to sort the rows that it has at any time.
  std::vector<ResultOrder> order;

  size_t width() const { return is_updating ? columns.size() + 1 : width_of(columns); }
};

struct TableFacts {
  bool is_endless = false;
  /// It is endless and has a watermark of its own, as a PCollection may.
  bool has_watermark = false;
  /// It is a PCollection with windows or a trigger of its own, by which groupings and joins then go.
  bool is_windowed = false;
  /// It can be read only once, as a pipe can.
  bool reads_once = false;
  /// For choosing a join order. It must be the same when a job resumes: see GraphBuilder::learn().
  std::optional<double> rows;
};

/// How a table takes an updating result.
enum class Updates : uint8_t {
  refused,
  /// As rows with an operation column.
  changelog,
  /// By its key. It then gets, for each key, only insert, update_after and remove, in order.
  upserts,
};

/// A table, opened for one pipeline. Connectors implement it.
class Table {
 public:
  Table() = default;
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  /// For EXPLAIN and messages. Never a secret.
  virtual std::string description() const = 0;
  /// None for a table that is only written, and takes the columns of the query.
  virtual const Columns& columns() const = 0;
  virtual TableFacts facts() const = 0;
  /// Inside a transform's expand(): records of the wanted columns, in that order. There may be none.
  virtual AnyCollection read(const PBegin& begin, const std::vector<Wanted>& wanted) const = 0;

  virtual Updates updates() const { return Updates::refused; }
  /// What to tell a user whose updating query it refuses.
  virtual std::string advice_on_updates() const { return {}; }
  /// Positions of its PRIMARY KEY. Upserts go by the result's own key if there is none.
  virtual std::vector<size_t> primary_key() const { return {}; }
  /// Inside a transform's expand(). The result has the table's columns.
  virtual void write(const Result& /*result*/) const { throw GraphError(description() + " cannot be written to"); }
};

using TablePtr = std::shared_ptr<const Table>;

/// A CREATE EXTERNAL TABLE, or a quoted location. Computed columns and WATERMARK are the engine's business.
struct TableDefinition {
  std::string location;
  /// TBLPROPERTIES: a JSON object, or empty. It may hold secrets.
  std::string properties;
  /// None if they are to be inferred.
  Columns columns;
  /// Positions. A NULL there is a bad record.
  std::vector<size_t> not_null;
  std::vector<size_t> primary_key;
  /// Files and topics are endless.
  bool follow = false;
  /// It is opened for INSERT INTO, so it need not exist, and nothing is inferred.
  bool is_target = false;
};

/// A connector's tables.
struct TableType {
  /// What TYPE says, in lower case.
  std::string name;
  /// Quoted locations that start with this are its own. The longest match wins, and an empty one matches all.
  std::optional<std::string> prefix;
  /// Throws Error, which gets the statement's position. It infers through builder.learn().
  std::function<TablePtr(const TableDefinition&, GraphBuilder& builder)> open;
};

}  // namespace millrace::sql
