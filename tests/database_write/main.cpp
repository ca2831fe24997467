// For tests/services/test_database_write.py: writes items.jsonl to the table "stock", or "twice".

#include <millrace/connectors/database/write.hpp>
#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/engine/options/main.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

struct Options {
  mr::Secret database;
  std::string mode;
};
BOOST_DESCRIBE_STRUCT(Options, (), (database, mode))

struct Item {
  int64_t id = 0;
  std::optional<std::string> name;
  std::optional<mr::Decimal> price;
  std::optional<std::vector<std::vector<int32_t>>> grid;
  std::optional<std::map<std::string, double>> sizes;
  std::optional<bool> is_sold_out;
};
BOOST_DESCRIBE_STRUCT(Item, (), (id, name, price, grid, sizes, is_sold_out))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto database = mr::DatabaseConnection::from_url(options.database.reveal());
    auto items = p | mr::JsonIO::read<Item>("items.jsonl");
    if (options.mode == "structs") {
      items | mr::DatabaseIO::write(database, "stock").upserting({"id"}).deleting_if("is_sold_out");
    } else if (options.mode == "twice") {
      for (int i = 0; i < 2; ++i) items | mr::DatabaseIO::write(database, "twice").deleting_if("is_sold_out");
    } else {
      items | mr::Convert::to_rows() | mr::DatabaseIO::write(database, "stock").deleting_if("is_sold_out");
    }
  });
}
