#pragma once

#include <millrace/engine/base/function_ref.hpp>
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

/// Asks a table for the rows that have certain keys. One thread at a time uses it, and it may block.
class Finder {
 public:
  Finder() = default;
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;
  virtual ~Finder() = default;

  /// `keys` are records of the key columns, which differ and have no NULL. Gives each row that has one of them once, as
  /// a record of the wanted columns that is valid during the call. Rows with other keys do no harm.
  virtual void find(std::span<const Cell> keys, FunctionRef<void(const Cell*)> found) = 0;
  /// Any thread may call it, to make find() return or throw soon.
  virtual void cancel() {}
};

/// What a table offers to a join with FOR SYSTEM_TIME AS OF.
struct LookupFacts {
  /// Positions of the columns that may be part of a key.
  std::vector<size_t> keys;
  /// How long an answer is used again, and roughly how much memory the answers may take.
  Duration cache_lifetime{};
  size_t cache_bytes = 0;
};

struct Expr;
class Table;
using TablePtr = std::shared_ptr<const Table>;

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

  /// The table of exactly those rows for which `term` is TRUE, with the same columns; or null, and the engine tests it.
  /// The id of each column in `term` is its position.
  virtual TablePtr where(const Expr& /*term*/) const { return nullptr; }
  /// Without any, FOR SYSTEM_TIME AS OF reads the whole table once.
  virtual std::optional<LookupFacts> lookups() const { return std::nullopt; }
  /// While the job runs, on any thread. `keys` are positions, and all of them are wanted.
  virtual std::unique_ptr<Finder> make_finder(const std::vector<size_t>& /*keys*/,
                                              const std::vector<Wanted>& /*wanted*/) const {
    return nullptr;
  }

  virtual Updates updates() const { return Updates::refused; }
  /// What to tell a user whose updating query it refuses.
  virtual std::string advice_on_updates() const { return {}; }
  /// Positions of its PRIMARY KEY. Upserts go by the result's own key if there is none.
  virtual std::vector<size_t> primary_key() const { return {}; }
  /// Inside a transform's expand(). The result has the table's columns.
  virtual void write(const Result& /*result*/) const { throw GraphError(description() + " cannot be written to"); }
};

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
  /// Of a target: the query's columns, under the names that the INSERT lists if it `lists_columns`.
  Columns inserted;
  bool lists_columns = false;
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
