#include <millrace/connectors/database/database_io.hpp>
#include <millrace/connectors/database/postgres/pq.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/ranges.hpp>
#include <millrace/connectors/database/source.hpp>
#include <millrace/connectors/database/trino/types.hpp>
#include <millrace/connectors/formats/json.hpp>
#include <millrace/engine/transforms/read.hpp>

#include "support/collect.hpp"
#include "support/stored.hpp"

#include <doctest/doctest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <map>
#include <numeric>

namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using mr::DatabaseConnection;
using mr::DatabaseKind;
using mr::DatabaseTls;
using Texts = std::vector<std::string>;
namespace db = mr::database;

struct Order {
  int64_t id = 0;
  std::string city;
  std::optional<mr::Decimal> total;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, city, total))

struct Point {
  double y = 0;
  int x = 0;
};
BOOST_DESCRIBE_STRUCT(Point, (), (y, x))

struct Converted {
  uint8_t small = 0;
  double ratio = 0;
  int whole = 0;
  std::string flag;
  mr::Timestamp at;
  std::vector<std::vector<int>> grid;
  Point point;
  std::map<std::string, int> counts;
};
BOOST_DESCRIBE_STRUCT(Converted, (), (small, ratio, whole, flag, at, grid, point, counts))

constexpr std::string_view kConverted =
    R"({"small":200,"ratio":0.25,"whole":5,"flag":"true","at":"2024-01-31T12:05:09.123Z","grid":[[1,2],[3,4]],)"
    R"("point":{"y":1.5,"x":7},"counts":{"a":1}})";

const char* url_in(const char* variable) { return std::getenv(variable); }
DatabaseConnection postgres() { return DatabaseConnection::from_url(url_in("MILLRACE_TEST_POSTGRES")); }
DatabaseConnection trino() { return DatabaseConnection::from_url(url_in("MILLRACE_TEST_TRINO")); }
void execute(const std::string& script) { db::pq::Connection(postgres()).execute_script(script); }

Texts sorted_lines(const mr::Pipeline& p, const mr::PCollection<std::string>& lines) {
  const auto collected = support::collect(lines);
  support::run(p);
  return collected.sorted();
}

/// The JSON of each element, sorted.
template <class Transform>
Texts read(const Transform& transform, const mr::PipelineOptions& options = {}) {
  mr::Pipeline p(options);
  return sorted_lines(p, p | transform | mr::Map([](const auto& element) { return mr::json_text(element); }));
}

/// A TCP option of the socket that a new connection has.
int tcp_option_of(const DatabaseConnection& settings, int option) {
  const db::pq::Connection connection(settings);
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0) continue;
    if (peer.sin_family != AF_INET || ntohs(peer.sin_port) != settings.port) continue;
    int value = 0;
    size = sizeof value;
    if (getsockopt(descriptor, IPPROTO_TCP, option, &value, &size) == 0) return value;
  }
  return -1;
}

db::Division divide(const Texts& quantiles, size_t splits) {
  const db::ReadPlan plan{.options = {.relation = {"t"}, .splits = splits},
                          .description = {.columns = {{.name = "n", .kind = mr::Kind::int64}}}};
  return db::divide_by_column(plan, [&](const auto&) { return db::Survey{100, {{90, quantiles}}}; });
}

/// Hands a source's splits on as a distributed runner does: divided, and as their bytes.
class Scattered final : public mr::Source {
 public:
  explicit Scattered(std::shared_ptr<const mr::Source> source) : source_(std::move(source)) {
    for (const auto& part : source_->make_splits({}, 0).at(0)->divide(2)) REQUIRE(part->save(saved_.emplace_back()));
  }
  size_t size() const { return saved_.size(); }

  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    for (const mr::Encoder& bytes : saved_) {
      mr::Decoder in(bytes.view());
      splits.push_back(source_->restore(in));
    }
    return splits;
  }

 private:
  std::shared_ptr<const mr::Source> source_;
  std::vector<mr::Encoder> saved_;
};

TEST_CASE("a URL gives the settings") {
  const auto full = DatabaseConnection::from_url("jdbc:Presto://a%40b:p+%2F@ss@[::1]:81/hive/web?SSL=true&attempts=3");
  CHECK(full.kind == DatabaseKind::presto);
  CHECK(Texts{full.user, full.password.reveal(), full.host, full.catalog, full.schema} ==
        Texts{"a@b", "p+/@ss", "::1", "hive", "web"});
  CHECK(full.port == 81);
  CHECK(full.tls == DatabaseTls::verify);
  CHECK(full.attempts == 3);
  CHECK(DatabaseConnection::from_url("postgres:///shop?host=/run/pg&user=a@b").host == "/run/pg");

  for (const char* url :
       {"mysql://u:hush@h", "postgresql://u:hush/hush@h/d", "postgresql://u:1?hush@h", "trino://h:hush",
        "postgresql://u:hush?a=b@h", "trino://h?hush=1", "trino://h/a/b/hush", "u:hush@h"}) {
    try {
      DatabaseConnection::from_url(url);
      FAIL(url);
    } catch (const mr::OptionError& error) {
      CHECK(std::string(error.what()).find("hush") == std::string::npos);
    }
  }
}

TEST_CASE("TLS is verified unless the server is on this machine") {
  for (const char* host : {"localhost", "127.0.0.1", "127.9.9.9", "::1", "/run/postgresql"})
    CHECK(DatabaseConnection{.host = host}.effective_tls() == DatabaseTls::automatic);
  for (const char* host :
       {"db.example.com", "192.0.2.1", "127.example.com", "localhost.example.com", "/run,example.com"})
    CHECK(DatabaseConnection{.host = host}.effective_tls() == DatabaseTls::verify);
  CHECK(DatabaseConnection{.host = "localhost", .ca_file = "ca.pem"}.effective_tls() == DatabaseTls::verify);
  CHECK(DatabaseConnection::from_url("postgresql://example.com?sslmode=prefer").effective_tls() == DatabaseTls::verify);
}

TEST_CASE("names and values are quoted") {
  CHECK(db::quote_table({.schema = "s"}, "a\"; DROP") == R"("s"."a""; DROP")");
  CHECK(db::quote_table({.schema = "s"}, R"(Sales."a.""b")") == R"("Sales"."a.""b")");
  CHECK_THROWS_WITH(db::quote_table({}, "a..b"), Contains("is not a table's name"));

  const auto bind = [](std::string_view sql, const std::vector<mr::Value>& values) {
    return db::bind_values(DatabaseKind::postgresql, sql, values);
  };
  CHECK(bind("$2-$1", {"O'H\\", std::nullopt}) == R"((NULL)-(E'O''H\\'))");
  const std::string inert = "'$1''$1' \"$1\" E'\\'$1' a$1 $q$ $1 $q$ /* /* */ $1 */ -- $1\n";
  CHECK(bind(inert + "$1", {7}) == inert + "(7)");
  CHECK_THROWS_WITH(bind("$2", {1}), "there is no value for $2");
  CHECK_THROWS_WITH(bind("'$1'", {1}), Contains("which the SQL does not have"));
  CHECK_THROWS_WITH(bind("$1", {std::string("a\0b", 3)}), Contains("NUL"));
}

TEST_CASE("Trino's types are parsed") {
  const auto parsed = [](std::string_view type) { return to_string(db::field_type(db::trino::parse_type(type))); };
  CHECK(parsed(R"(row("a, (""b" decimal(5, 2), time time(3), timestamp(3) with time zone, map(date, array(real))))") ==
        R"(row<a, ("b: decimal?, time: time?, f2: string?, f3: map<date, array<float32?>?>?>?)");
  CHECK(parsed("timestamp(6) with time zone") == "timestamp?");
  CHECK(parsed("timestamp(9)") == "string?");
  CHECK(parsed("array(") == "string?");
}

TEST_CASE("ranges follow the quantiles, and a common value gets its own") {
  CHECK(divide({"1", "2", "3", "4", "1000", "9999"}, 3).ranges ==
        Texts{R"("n" < 3)", R"("n" >= 3 AND "n" < 1000)", R"("n" >= 1000)", R"("n" IS NULL)"});
  CHECK(divide({"1", "5", "5", "5", "5", "5", "5", "9"}, 4).ranges ==
        Texts{R"("n" < 5)", R"("n" >= 5 AND "n" < 9)", R"("n" >= 9)", R"("n" IS NULL)"});
  const db::Division one = divide({"5", "5", "5"}, 4);
  CHECK(one.ranges == Texts{""});
  CHECK(one.note == "reading table t as one split, because it has no column to divide it by");
}

TEST_SUITE("postgres" * doctest::skip(url_in("MILLRACE_TEST_POSTGRES") == nullptr)) {
  TEST_CASE("the manual's reads") {
    execute(
        "CREATE TABLE orders (id int8 PRIMARY KEY, \"City\" text, total numeric(8, 2), day date);"
        "INSERT INTO orders VALUES (1, 'Oslo', 9.50, '2024-01-31'), (2, 'O''Hare', NULL, '2024-02-01')");
    const std::string url = url_in("MILLRACE_TEST_POSTGRES");
    const std::string city = "O'Hare";
    mr::Pipeline p;
    const auto shop = mr::DatabaseConnection::from_url(url);
    auto rows = p | mr::DatabaseIO::read(shop).from_table("public.orders");
    auto orders = p | mr::DatabaseIO::read<Order>(shop).from_table("orders").where(R"("City" = $1)", {city});
    auto daily = p | mr::DatabaseIO::read(shop).from_query("SELECT day, sum(total) FROM orders GROUP BY day");

    const auto as_json = mr::Map([](const auto& element) { return mr::json_text(element); });
    const auto all = support::collect(rows | as_json);
    const auto some = support::collect(orders | as_json);
    CHECK(sorted_lines(p, daily | as_json) ==
          Texts{R"({"day":"2024-01-31","sum":"9.50"})", R"({"day":"2024-02-01","sum":null})"});
    CHECK(all.sorted().at(0) == R"({"id":1,"City":"Oslo","total":9.50,"day":"2024-01-31"})");
    CHECK(some.sorted() == Texts{R"({"id":2,"city":"O'Hare","total":null})"});

    const auto table = mr::DatabaseIO::read(shop).from_table("orders").where("id = 1 -- the first");
    CHECK(read(table.with_columns({"day", "ID"})) == Texts{R"({"day":"2024-01-31","id":1})"});
    CHECK(read(table.with_schema({{"total", mr::Kind::string}})) == Texts{R"({"total":"9.50"})"});
    CHECK_THROWS_WITH_AS(read(table.with_columns({"totl"})), Contains(R"(did you mean "total")"), mr::GraphError);
    CHECK_THROWS_WITH_AS(read(table.with_schema({{"day", mr::Kind::boolean}})),
                         Contains("is date, which cannot become"), mr::GraphError);
  }

  TEST_CASE("columns take their members' types") {
    execute("CREATE TYPE pair AS (x int, y float8)");
    const auto query = mr::DatabaseIO::read<Converted>(postgres())
                           .from_query(
                               "SELECT 200::int8 small, 0.25 ratio, 5.00 whole, true flag, timestamptz '2024-01-31 "
                               "13:05:09.123999+01' AS at, "
                               "'{{1,2},{3,4}}'::int2[] grid, (7, 1.5)::pair point, '{\"a\": 1}'::jsonb counts;\n");
    CHECK(read(query) == Texts{std::string(kConverted)});
  }

  TEST_CASE("a value that does not fit is a bad record") {
    const auto failure = [](const std::string& value, const mr::FieldType& type) {
      read(mr::DatabaseIO::read(postgres()).from_query("SELECT " + value + " AS v").with_schema({{"v", type}}));
    };
    CHECK_THROWS_WITH(failure("300", mr::Kind::int8),
                      Contains(R"(the query, row 1 of split 1: field "v": 300 is not)"));
    CHECK_THROWS_WITH(failure("NULL::int", mr::Kind::int32), Contains("is NULL"));
    CHECK_THROWS_WITH(failure("1.5", mr::Kind::int32), Contains("is not an integer"));
    CHECK_THROWS_WITH(failure("'NaN'::numeric", mr::Kind::decimal), Contains("cannot be NaN"));
    CHECK_THROWS_WITH(failure("1e38", mr::Kind::decimal), Contains("at most 38 digits"));
    CHECK_THROWS_WITH(failure("timestamp '294276-12-31'", mr::Kind::timestamp), Contains("out of the field's range"));
    CHECK_THROWS_WITH(failure("'{{1}}'::int[]", mr::FieldType::array(mr::Kind::int32)), Contains("has 2 dimensions"));
    CHECK_THROWS_WITH(failure("1 AS v, 2", mr::Kind::int32), Contains("two columns named"));
  }

  TEST_CASE("values come back as they were bound") {
    const std::vector<mr::Value> values{true,
                                        -7,
                                        -0.1,
                                        "'; --\\",
                                        mr::Bytes{std::string("\0\xFF", 2)},
                                        mr::Date(std::chrono::days(-800'000)),
                                        mr::TimeOfDay{1500us},
                                        mr::Instant(1'700'000'000'000'001us),
                                        mr::Instant::min()};
    mr::Pipeline p;
    const auto rows =
        support::collect(p | mr::DatabaseIO::read(postgres())
                                 .from_query("SELECT $1 a, $2 b, $3 c, $4 d, $5 e, $6 f, $7 g, $8 h, $9 i", values));
    support::run(p);
    CHECK((rows.values().at(0).values() == values));
  }

  TEST_CASE("any column divides a table or a query") {
    execute(
        "CREATE TABLE mixed AS SELECT i, CASE WHEN i % 3 > 0 THEN greatest(i, 2500) END AS skewed, "
        "(ARRAY['NaN', 'Infinity', '-0', '0', NULL, i / 7.0::float8]::float8[])[i % 6 + 1] AS real, "
        "chr(39 + i % 90) || i % 5 AS \"te\"\"xt\", timestamptz '2024-03-31' + i * interval '1.000001s' AS time "
        "FROM generate_series(1, 3000) i");
    const auto table = mr::DatabaseIO::read(postgres()).from_table("mixed").with_columns({"i"});
    const Texts expected = read(table.with_splits(1));
    REQUIRE(expected.size() == 3000);
    for (const char* column : {"skewed", "real", "te\"xt", "time"})
      CHECK(read(table.with_split_column(column).with_splits(16).with_connections(2)) == expected);
    CHECK(read(table.from_query("TABLE mixed").with_splits(3)) == expected);
    for (const mr::PipelineOptions& options : support::hard_ways())
      CHECK(read(table.with_splits(3), options) == expected);
    CHECK(read(table.with_splits(3), support::with_restarts({}, 4)) == expected);
  }

  TEST_CASE("a connection gives up on a silent server within a minute, or when the user says") {
    DatabaseConnection settings = postgres();
    CHECK(tcp_option_of(settings, TCP_USER_TIMEOUT) == 60'000);
    CHECK(tcp_option_of(settings, TCP_KEEPIDLE) == 30);
    // The entry of PGSERVICE has it.
    CHECK(tcp_option_of(settings, TCP_KEEPCNT) == 7);
    REQUIRE(settings.set("tcp_user_timeout", "5000"));
    CHECK(tcp_option_of(settings, TCP_USER_TIMEOUT) == 5000);
  }

  TEST_CASE("a stored checkpoint goes on after the rows that it had read, if they have not changed") {
    const auto resume = [] {
      mr::Pipeline p({.checkpoint_dir = "job",
                      .checkpoint_interval = 1h,
                      .log_level = mr::LogLevel::off,
                      .file_system = support::stored_job("database-read-1")});
      const auto table = mr::DatabaseIO::read<Point>(postgres()).from_table("stored");
      const auto got = support::collect(p | table | mr::Map([](const Point& point) { return point.x; }));
      support::run(p);
      return got.sorted();
    };
    execute("CREATE TABLE stored AS SELECT x, 0.5::float8 y FROM generate_series(1, 90000) x");
    constexpr int kRowsRead = 5958;
    std::vector<int> rest(90'000 - kRowsRead);
    std::iota(rest.begin(), rest.end(), kRowsRead + 1);
    CHECK((resume() == rest));
    execute(fmt::format("DELETE FROM stored WHERE x = {}", kRowsRead));
    CHECK_THROWS_WITH(resume(), Contains("changed"));
  }

  TEST_CASE("splits that have travelled share the submitter's snapshot, or fail") {
    execute("CREATE TABLE shared AS SELECT generate_series(1, 2000) i");
    const Texts before = read(mr::DatabaseIO::read(postgres()).from_table("shared"));
    const db::ReadOptions options{.relation = {"shared"}, .splits = 3};
    const db::Description description = db::describe(postgres(), options.relation);
    const auto target = mr::detail::LaidOut::rows(description.schema());
    mr::GraphBuilder builder;
    builder.is_distributed = true;
    const mr::GraphBuilder::Scope scope(builder, "Read", false);
    const db::ReadPlan plan{postgres(), options, description, target.layout};
    std::shared_ptr<const mr::Source> submitted = db::make_source(plan, builder);
    const auto on_worker = std::make_shared<Scattered>(db::make_source(plan, builder));
    CHECK(on_worker->size() == 3);

    execute("UPDATE shared SET i = -i");
    CHECK(read(mr::Read<mr::Row>({on_worker}, target.type)) == before);
    submitted.reset();
    // The server has ended that session once its lock is free.
    execute("BEGIN; LOCK shared; COMMIT");
    CHECK_THROWS_WITH(read(mr::Read<mr::Row>({on_worker}, target.type)), Contains("share is gone"));
  }
}

TEST_SUITE("trino" * doctest::skip(url_in("MILLRACE_TEST_TRINO") == nullptr)) {
  TEST_CASE("Trino's columns take their members' types") {
    const auto query = mr::DatabaseIO::read<Converted>(trino()).from_query(
        "SELECT $1 small, $2 ratio, 5.00 whole, true flag, TIMESTAMP '2024-01-31 13:05:09.123999 Europe/Oslo' \"at\", "
        "ARRAY[ARRAY[1, 2], ARRAY[3, 4]] grid, CAST(ROW(7, ARRAY[0], 1.5) AS ROW(x int, z array(int), y double)) "
        "point, "
        "JSON '{\"a\": 1}' counts",
        {200, 0.25});
    CHECK(read(query) == Texts{std::string(kConverted)});
  }

  TEST_CASE("any column divides a query of Trino's") {
    const auto query = mr::DatabaseIO::read(trino()).with_columns({"i"}).from_query(
        "SELECT i, IF(i % 3 > 0, greatest(i, 250)) skewed, chr(i % 90) text, CAST(i AS real) inexact, "
        "at_timezone(TIMESTAMP '2024-10-27 00:00:00.001 UTC' + i * INTERVAL '30' SECOND, 'Europe/Oslo') time "
        "FROM UNNEST(sequence(1, 300)) AS u(i)");
    const Texts expected = read(query);
    REQUIRE(expected.size() == 300);
    for (const char* column : {"skewed", "text", "time"})
      CHECK(read(query.with_split_column(column).with_splits(4)) == expected);
    CHECK_THROWS_WITH(read(query.with_split_column("inexact")), Contains("cannot be a split column"));
  }
}

}  // namespace
