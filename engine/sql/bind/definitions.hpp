#pragma once

#include <millrace/engine/sql/session.hpp>
#include <millrace/engine/sql/syntax/tree.hpp>

namespace millrace::sql::bind {

/// What a table's name stands for: a table of the catalog, or a CREATE statement, which is bound at each use.
struct Definition {
  TablePtr table;
  std::shared_ptr<const syntax::Tree> tree;
  const syntax::Statement* statement = nullptr;

  bool is_view() const { return statement != nullptr && statement->kind == syntax::Statement::Kind::create_view; }
};
using Definitions = std::map<std::string, Definition>;

/// Gives what `step` does. An Error without a position that it throws gets this one.
template <class Step>
auto located(const syntax::Source& source, size_t at, const Step& step) {
  try {
    return step();
  } catch (const SqlError&) {
    throw;
  } catch (const Error& error) {
    source.fail(at, error.what());
  }
}

/// The type whose prefix suits a location best. Throws GraphError if none does.
const TableType& type_for_location(const Catalog& catalog, std::string_view location);

/// A CREATE EXTERNAL TABLE, as its connector is to get it.
struct Declaration {
  /// Throws SqlError.
  Declaration(const Catalog& catalog, const syntax::Source& source, const syntax::Statement& statement);

  const TableType* type = nullptr;
  TableDefinition table;
};

}  // namespace millrace::sql::bind
