#include <millrace/engine/sql/sql_transform.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using mr::SqlTransform;
using Strings = std::vector<std::string>;

struct Order {
  int64_t id = 0;
  std::string customer;
  std::optional<double> amount;
  mr::Timestamp placed;
  std::vector<std::string> tags;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, amount, placed, tags))

struct Total {
  std::string customer;
  int orders = 0;
  std::optional<double> spent;

  auto operator<=>(const Total&) const = default;
};
BOOST_DESCRIBE_STRUCT(Total, (), (customer, orders, spent))

struct Longest {
  std::string create() const { return {}; }
  void add(std::string& longest, const std::string& text) const {
    if (std::pair(text.size(), text) > std::pair(longest.size(), longest)) longest = text;
  }
  void merge(std::string& longest, const std::string& other) const { add(longest, other); }
  std::string extract(const std::string& longest) const { return longest; }
};

mr::Timestamp at(int64_t seconds) { return mr::Timestamp::from_millis(1000 * seconds); }

std::vector<Order> some_orders() {
  return {
      {1, "north", 2.5, at(10), {"gift", "express"}}, {2, "south", {}, at(20), {}}, {3, "north", 4, at(70), {"gift"}}};
}

mr::PCollection<Order> order_stream(mr::Pipeline& p) {
  mr::TestStream<Order> stream;
  for (const Order& order : some_orders()) stream.add_element(order, order.placed).advance_watermark_to(order.placed);
  return p | stream;
}

Strings texts(const std::vector<mr::Row>& rows) {
  Strings all;
  for (const mr::Row& row : rows) {
    mr::Encoder text;
    mr::write_json(mr::row_layout(row.schema()), &row, text);
    all.emplace_back(text.view());
  }
  std::sort(all.begin(), all.end());
  return all;
}

}  // namespace

TEST_CASE("a scalar is the column value") {
  mr::Pipeline p;
  const auto numbers = p | mr::Create{1, 2, -3, 4};
  const mr::PCollection<mr::Row> odd =
      numbers | SqlTransform::query("SELECT * FROM PCOLLECTION WHERE MOD(value, 2) <> 0");
  const auto got = support::collect(odd);
  support::run(p);
  CHECK(texts(got.values()) == Strings{R"({"value":-3})", R"({"value":1})"});
  CHECK(mr::schema_of(odd)->size() == 1);
}

TEST_CASE("structs in, structs out") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto orders = p | mr::Create(some_orders());
    const auto totals = orders | SqlTransform::query(R"(
        SELECT customer, COUNT(*) AS orders, SUM(amount) AS spent
        FROM PCOLLECTION GROUP BY customer)")
                                     .as<Total>();
    const auto got = support::collect(totals);
    const auto tags = support::collect(
        orders | SqlTransform::query("SELECT tag FROM PCOLLECTION, UNNEST(tags) AS t(tag)").as<std::string>());
    const auto same =
        support::collect(orders | SqlTransform::query("SELECT * FROM PCOLLECTION WHERE id = 1").as<Order>());
    support::run(p);
    CHECK(got.sorted() == std::vector<Total>{{"north", 2, 6.5}, {"south", 1, {}}});
    CHECK(tags.sorted() == Strings{"express", "gift", "gift"});
    REQUIRE(same.values().size() == 1);
    CHECK(mr::to_row(same.values()[0]) == mr::to_row(some_orders()[0]));
  }
}

TEST_CASE("named inputs, functions, aggregates and parameters") {
  mr::Pipeline p;
  const auto orders = p | mr::Create(some_orders()) | mr::Convert::to_rows();
  const auto names = p | mr::Create{"north", "south", "it's"};
  const auto query = SqlTransform::query(R"(
      SELECT shout(n.value), longest(o.customer)
      FROM orders o JOIN names n ON n.value = o.customer
      WHERE o.id >= :first GROUP BY n.value)")
                         .with_input("orders", orders)
                         .with_input("names", names)
                         .with_function("shout", [](std::string_view text) { return std::string(text) + "!"; })
                         .with_aggregate<std::string>("longest", Longest{})
                         .with_parameter("first", 2);
  const auto pairs = p | query.as<std::pair<std::string, std::string>>();
  const auto got = support::collect(pairs);
  const auto quoted =
      support::collect(names | SqlTransform::query("SELECT value FROM PCOLLECTION WHERE value IN (?, ?)")
                                   .with_parameters("it's", "' OR ''='")
                                   .as<std::string>());
  support::run(p);
  CHECK(got.sorted() == std::vector<std::pair<std::string, std::string>>{{"north!", "north"}, {"south!", "south"}});
  CHECK(quoted.values() == Strings{"it's"});
}

TEST_CASE("a function meets NULL only if it takes an optional") {
  mr::Pipeline p;
  const auto got = support::collect(
      p | mr::Create(some_orders()) |
      SqlTransform::query("SELECT twice(amount) AS a, or_zero(amount) AS b FROM PCOLLECTION WHERE id < 3")
          .with_function("twice", [](double x) { return 2 * x; })
          .with_function("or_zero", [](std::optional<double> x) { return x.value_or(0); }));
  support::run(p);
  CHECK(texts(got.values()) == Strings{R"({"a":5,"b":2.5})", R"({"a":null,"b":0})"});
}

TEST_CASE("a function in a join's inequality meets only the rows that the terms before it let through") {
  const auto checked = [](int64_t n) {
    if (n == 0) throw std::domain_error("zero");
    return n;
  };
  // No pair with a zero passes the first term.
  for (const std::string inequality : {"checked(l.value) < r.value", "l.value < checked(r.value) + 0"}) {
    CAPTURE(inequality);
    mr::Pipeline p;
    const auto query = SqlTransform::query(
        "SELECT COUNT(*) FROM PCOLLECTION l JOIN PCOLLECTION r ON l.value * r.value <> 0 AND " + inequality);
    const auto got = support::collect(p | mr::Create(std::vector<int64_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) |
                                      query.with_function("checked", checked).as<int64_t>());
    support::run(p);
    CHECK(got.values() == std::vector<int64_t>{45});
  }
}

TEST_CASE("an updating query gives a changelog") {
  mr::Pipeline p;
  const auto orders = order_stream(p);
  const auto query = SqlTransform::query("SELECT customer, COUNT(*) AS orders FROM PCOLLECTION GROUP BY customer");
  const mr::PCollection<mr::Changed<Total>> changes = orders | query.changes<Total>();
  const auto got = support::collect(changes);
  CHECK_THROWS_WITH_AS(orders | query, Contains("take them with .changes()"), mr::GraphError);
  support::run(p);
  using mr::sql::Change;
  CHECK(got.values() == std::vector<mr::Changed<Total>>{{Change::insert, {"north", 1}},
                                                        {Change::insert, {"south", 1}},
                                                        {Change::update_before, {"north", 1}},
                                                        {Change::update_after, {"north", 2}}});
}

TEST_CASE("windows are the query's or the PCollection's") {
  mr::Pipeline p;
  const auto orders = order_stream(p);
  const auto count = [](const std::string& by) {
    return SqlTransform::query("SELECT COUNT(*) FROM PCOLLECTION" + by).as<int64_t>();
  };
  const auto own = support::collect(orders | count(" GROUP BY TUMBLE(placed, INTERVAL '1' MINUTE)"));
  const auto inherited = orders | mr::WindowInto(mr::FixedWindows::of(1min)) | count("");
  const auto got = support::collect(inherited);
  support::run(p);
  CHECK(own.values() == std::vector<int64_t>{2, 1});
  CHECK(got.values() == std::vector<int64_t>{2, 1});
  CHECK(inherited.windowing().window_fn == mr::FixedWindows::of(1min));
}

TEST_CASE("a result that does not suit its type") {
  mr::Pipeline p;
  const auto orders = p | mr::Create(some_orders());
  const auto select = [](const std::string& list) {
    return SqlTransform::query("SELECT " + list + " FROM PCOLLECTION");
  };
  CHECK_THROWS_WITH_AS(orders | select("customer").as<Total>(), Contains("no column for the field \"orders\""),
                       mr::GraphError);
  CHECK_THROWS_WITH_AS(orders | select("customer").as<int64_t>(), Contains("\"customer\" cannot become int64"),
                       mr::GraphError);
  CHECK_THROWS_WITH_AS(orders | select("id, id").as<int64_t>(), Contains("has 2 columns"), mr::GraphError);
  CHECK_THROWS_WITH_AS(orders | select("custmer"), Contains("did you mean \"customer\""), mr::sql::SqlError);
  SUBCASE("NULL") {
    orders | select("amount").as<double>();
    CHECK_THROWS_WITH(support::run(p), Contains("field \"amount\": it is NULL"));
  }
  SUBCASE("too large") {
    orders | select("id * 100 AS big").as<int8_t>();
    CHECK_THROWS_WITH(support::run(p), Contains("field \"big\": the value does not fit int8"));
  }
}
