// Makes, totals or copies a log of web requests in CSV or JSON Lines.

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <array>
#include <random>

struct Request {
  mr::Timestamp time;
  std::string client;
  std::string method;
  std::string path;
  int status = 0;
  int64_t bytes = 0;
  double seconds = 0;
  std::optional<std::string> agent;
};
BOOST_DESCRIBE_STRUCT(Request, (), (time, client, method, path, status, bytes, seconds, agent))

struct Traffic {
  std::string path;
  int64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Traffic, (), (path, bytes))

BOOST_DEFINE_ENUM_CLASS(Job, generate, total, total_all_fields, copy, copy_rows)

struct Options {
  Job job = Job::generate;
  bool json = false;
  std::string input_file;
  int64_t count = 0;
};
BOOST_DESCRIBE_STRUCT(Options, (), (job, json, input_file, count))

void generate(int64_t count, mr::Output<Request>& out) {
  constexpr std::array kAgents{"curl/8.5.0", "Mozilla/5.0 (X11, Linux x86_64) Firefox/128.0", "feed reader \"beta\""};
  std::mt19937_64 random(1);
  for (int64_t i = 0; i < count; ++i) {
    Request request{.time = mr::Timestamp::from_millis(1'700'000'000'000 + i / 100 * 1000),
                    .client = fmt::format("198.51.100.{}", random() % 256),
                    .method = random() % 10 == 0 ? "POST" : "GET",
                    .path = fmt::format("/catalogue/item/{}", random() % 1000),
                    .status = random() % 20 == 0 ? 404 : 200,
                    .bytes = static_cast<int64_t>(random() % 100'000),
                    .seconds = static_cast<double>(2 * (random() % 1000) + 1) / 1000};
    if (const size_t agent = random() % 4; agent < kAgents.size()) request.agent = kAgents.at(agent);
    out(request);
  }
}

template <class T>
mr::PCollection<T> read(mr::Pipeline& p, const Options& options) {
  return p | (options.json ? mr::JsonIO::read<T>(options.input_file) : mr::CsvIO::read<T>(options.input_file));
}

mr::PCollection<mr::Row> read_rows(mr::Pipeline& p, const Options& options) {
  const mr::Schema& schema = mr::schema_of<Request>();
  return p |
         (options.json ? mr::JsonIO::read(options.input_file, schema) : mr::CsvIO::read(options.input_file, schema));
}

template <class T>
void write(const mr::PCollection<T>& records, const Options& options, const std::string& prefix) {
  options.json ? records | mr::JsonIO::write(prefix) : records | mr::CsvIO::write(prefix);
}

template <class T>
void total(const mr::PCollection<T>& requests) {
  requests | mr::Map([](const T& request) { return mr::KV{request.path, request.bytes}; }) |
      mr::Combine::per_key([](int64_t a, int64_t b) { return a + b; }) |
      mr::Map([](const auto& sum) { return fmt::format("{},{}", sum.key, sum.value); }) | mr::TextIO::write("out");
}

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    switch (options.job) {
      case Job::generate:
        return write(p | mr::Create({options.count}) |
                         mr::FlatMap([](int64_t count, mr::Output<Request>& out) { generate(count, out); }),
                     options, "-");
      case Job::total:
        return total(read<Traffic>(p, options));
      case Job::total_all_fields:
        return total(read<Request>(p, options));
      case Job::copy:
        return write(read<Request>(p, options), options, "out");
      case Job::copy_rows:
        return write(read_rows(p, options), options, "out");
    }
  });
}
