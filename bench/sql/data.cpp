// data KIND ROWS: writes one of the benchmark's inputs to standard output. The first three hold the same requests.

#include <fmt/chrono.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <map>
#include <random>
#include <string>

namespace {

using Text = fmt::memory_buffer;

constexpr uint64_t kUsers = 1'000'000;
constexpr uint64_t kWideColumns = 40;
constexpr std::array kCountries{"BR", "CN", "DE", "FR", "GB", "IN", "JP", "NG", "US", "ZA"};
constexpr std::array kAgents{"curl/8.5.0", "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", "Googlebot/2.1",
                             "Mozilla/5.0 (KHTML, like Gecko) Safari/605.1"};

/// A thousand a second, for a thousand paths of which a few are popular.
struct Request {
  Request(uint64_t row, std::mt19937_64& random)
      : time(fmt::gmtime(static_cast<std::time_t>(1'700'000'000 + (row / 1000)))),
        user(random() % kUsers),
        method(random() % 10 == 0 ? "POST" : "GET"),
        item(random() % 1000),
        status(random() % 20 == 0 ? 404 : 200),
        bytes(random() % 100'000),
        millis((2 * (random() % 1000)) + 1),
        agent(kAgents.at(random() % kAgents.size())) {
    item = item * (random() % 1000) / 1000;
  }

  std::string iso_time() const {
    return fmt::format(FMT_COMPILE("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z"), time.tm_year + 1900, time.tm_mon + 1,
                       time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec);
  }
  double seconds() const { return static_cast<double>(millis) / 1000; }

  std::tm time;
  uint64_t user;
  std::string_view method;
  uint64_t item;
  int status;
  uint64_t bytes;
  uint64_t millis;
  std::string_view agent;
};

void csv(uint64_t row, std::mt19937_64& random, Text& out) {
  if (row == 0) fmt::format_to(fmt::appender(out), "ts,user_id,method,path,status,bytes,seconds,agent\n");
  const Request r(row, random);
  const std::string_view quote = r.agent.find_first_of(",;") != std::string_view::npos ? "\"" : "";
  fmt::format_to(fmt::appender(out), "{},{},{},/catalogue/item/{},{},{},{},{}{}{}\n", r.iso_time(), r.user, r.method,
                 r.item, r.status, r.bytes, r.seconds(), quote, r.agent, quote);
}

void json(uint64_t row, std::mt19937_64& random, Text& out) {
  const Request r(row, random);
  fmt::format_to(fmt::appender(out),
                 R"({{"ts":"{}","user_id":{},"method":"{}","path":"/catalogue/item/{}","status":{},"bytes":{},)"
                 R"("seconds":{},"agent":"{}"}})"
                 "\n",
                 r.iso_time(), r.user, r.method, r.item, r.status, r.bytes, r.seconds(), r.agent);
}

void access_log(uint64_t row, std::mt19937_64& random, Text& out) {
  const Request r(row, random);
  fmt::format_to(fmt::appender(out),
                 R"(10.{}.{}.{} - - [{:%d/%b/%Y:%H:%M:%S} +0000] "{} /catalogue/item/{} HTTP/1.1" {} {} "-" "{}")"
                 "\n",
                 r.user >> 16, (r.user >> 8) % 256, r.user % 256, r.time, r.method, r.item, r.status, r.bytes, r.agent);
}

void users(uint64_t row, std::mt19937_64& random, Text& out) {
  if (row == 0) fmt::format_to(fmt::appender(out), "id,name,country\n");
  fmt::format_to(fmt::appender(out), "{0},user{0},{1}\n", row, kCountries.at(random() % kCountries.size()));
}

void wide(uint64_t row, std::mt19937_64& random, Text& out) {
  for (uint64_t column = 0; row == 0 && column < kWideColumns; ++column) {
    fmt::format_to(fmt::appender(out), "c{}{}", column, column + 1 < kWideColumns ? ',' : '\n');
  }
  for (uint64_t column = 0; column < kWideColumns; column += 2) {
    const uint64_t bits = random();
    fmt::format_to(fmt::appender(out), FMT_COMPILE("{},{}{}"), bits % 1000,
                   kCountries.at((bits >> 32) % kCountries.size()), column + 2 < kWideColumns ? ',' : '\n');
  }
}

/// Its arrays vary in length, and not every row has every key.
void nested(uint64_t row, std::mt19937_64& random, Text& out) {
  constexpr std::array kTags{"", R"("new")", R"("sale","gift")", R"("new","bulk","export")"};
  const Request r(row, random);
  const uint64_t bits = random();
  fmt::format_to(fmt::appender(out),
                 R"({{"id":{},"user":{{"id":{},"address":{{"country":"{}","zip":"{:05}"}}}},"tags":[{}],{})"
                 R"("request":{{"method":"{}","status":{},"bytes":{}}}}})"
                 "\n",
                 row, r.user, kCountries.at(bits % kCountries.size()), (bits >> 8) % 100'000,
                 kTags.at((bits >> 40) % kTags.size()), (bits >> 48) % 4 == 0 ? R"("note":"say \"when\"",)" : "",
                 r.method, r.status, r.bytes);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(uint64_t, std::mt19937_64&, Text&)> kinds{
      {"requests.csv", csv}, {"requests.jsonl", json}, {"access.log", access_log},
      {"users.csv", users},  {"wide.csv", wide},       {"nested.jsonl", nested}};
  if (argc != 3 || !kinds.contains(argv[1])) return 2;
  const auto write_row = kinds.at(argv[1]);
  const uint64_t rows = write_row == users ? kUsers : std::stoull(argv[2]);
  std::mt19937_64 random(1);
  Text text;
  for (uint64_t row = 0; row < rows; ++row) {
    text.clear();
    write_row(row, random, text);
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) return 1;
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
}
