// Cuts each user's page views from a Kafka topic into sessions, and adds each to a PostgreSQL table exactly once.
//
//   psql -c 'CREATE TABLE sessions (name text, began timestamptz, ended timestamptz, views bigint)'
//   ./run kafka views
//   ./run kafka_sessions_to_postgres --database=postgresql://localhost/shop --gap=10s --idleTimeout=2s
//   echo '{"name": "ada"}' | kcat -P -b 127.0.0.1 -t views

#include <millrace/connectors/database/write.hpp>
#include <millrace/connectors/kafka/kafka_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <chrono>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

struct Options {
  std::string servers = "127.0.0.1:9092";
  std::string topic = "views";
  mr::Secret database;
  std::string table = "sessions";
  mr::Duration gap = 30min;
  mr::Duration max_delay = 5s;

  void describe(mr::Help& help) const {
    help.summary("Adds a row to a table for each session of a user.");
    help(servers, "The brokers to ask first, with commas between").placeholder("HOST:PORT");
    help(topic, "Has JSON messages with a user's name. A view's time is its message's timestamp");
    help(database, "Such as postgresql://USER@HOST/DATABASE. The password may be in PGPASSWORD").required();
    help(table, "Has the columns name, began, ended and views");
    help(gap, "A session ends when its user has been away this long");
    help(max_delay, "How far a view's time may be behind that of a view before it in its partition");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (servers, topic, database, table, gap, max_delay))

struct View {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(View, (), (name))

struct Session {
  std::string name;
  mr::Timestamp began;
  mr::Timestamp ended;
  int64_t views = 0;
};
BOOST_DESCRIBE_STRUCT(Session, (), (name, began, ended, views))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    // A session's window runs from its first view to one gap after its last.
    auto to_session = [gap = options.gap](const mr::KV<std::string, int64_t>& count, mr::Window window,
                                          mr::Output<Session>& out) {
      out({count.key, window.start, window.end - gap, count.value});
    };
    const auto kafka = mr::KafkaConnection(options.servers);
    auto sessions =
        p | mr::KafkaIO::read(kafka, options.topic, mr::KafkaFormat::json<View>()).with_max_delay(options.max_delay) |
        mr::WindowInto(mr::Sessions::with_gap(options.gap)) |
        mr::Map([](const View& view) { return std::string_view(view.name); }) | mr::Count::per_element() |
        mr::ParDo(to_session);

    const auto database = mr::DatabaseConnection::from_url(options.database.reveal());
    sessions | mr::DatabaseIO::write(database, options.table);
  });
}
