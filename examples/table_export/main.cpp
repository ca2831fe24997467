// Exports a table of Trino, Presto or PostgreSQL in parallel, as one JSON object for each row.
//
//   ./run table_export --host=trino.example.com --username=me --passwordFile=password.txt
//       --catalog=tpch --schema=tiny --table=orders --output=gs://my-bucket/orders --numWorkers=8

#include <millrace/connectors/database/database_io.hpp>
#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/engine/options/main.hpp>

#include <algorithm>
#include <optional>
#include <string>

struct Options {
  std::string host;
  std::string username;
  mr::Secret password;
  std::string catalog;
  std::string schema;
  std::string table;
  std::string output = "-";
  std::optional<size_t> splits;

  void describe(mr::Help& help) const {
    help.summary("Exports a table as JSON Lines.");
    help(host, "Trino's HOST[:PORT], or a URL that starts with trino://, presto:// or postgresql://").required();
    help(username, "Who logs in");
    help(password, "That user's password");
    help(catalog, "The catalog, or PostgreSQL's database");
    help(schema, "The table's schema");
    help(table, "The table or view to export").required();
    help(output, "How the files' names start, here or in a bucket, or - for standard output").placeholder("PREFIX");
    help(splits, "How many ranges to read; without it --numWorkers, and without that by the table's size");
  }

  mr::DatabaseConnection connection() const {
    auto server = mr::DatabaseConnection::from_url(host.find("://") == std::string::npos ? "trino://" + host : host);
    if (!username.empty()) server.user = username;
    if (!password.empty()) server.password = password;
    if (!catalog.empty()) server.catalog = catalog;
    if (!schema.empty()) server.schema = schema;
    return server;
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (host, username, password, catalog, schema, table, output, splits))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const size_t splits = options.splits.value_or(std::max(p.options().num_workers, 0));
    const auto rows = p | mr::DatabaseIO::read(options.connection()).from_table(options.table).with_splits(splits);
    rows | mr::JsonIO::write(options.output).with_suffix(".jsonl");
  });
}
