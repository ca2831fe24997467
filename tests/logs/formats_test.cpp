// Each format's lines, outside a pipeline.

#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/parse_log.hpp>
#include <millrace/engine/text/pattern.hpp>

#include "support/files.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <ctime>
#include <random>
#include <sstream>

namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using mr::Kind;
using mr::LogFormat;

/// The values that are not null as JSON, with ` for each quote; or what is wrong with the line.
std::string parse(const LogFormat& format, std::string_view line, const mr::Schema& wanted = {}) {
  const mr::Layout layout = mr::row_layout(wanted.size() > 0 ? wanted : format.schema());
  mr::Row row;
  try {
    if (!mr::logs::Reader(format, layout).read(line, &row)) return "blank";
  } catch (const mr::BadRecord& error) {
    return error.what();
  }
  static const mr::Pattern noise(R"("\w+":null,?|^\{|\}$)");
  static const mr::Pattern name(R"x("(\w+)":)x");
  std::string text = name.replace_all(noise.replace_all(mr::json_text(row), ""), "$1=");
  if (text.ends_with(',')) text.pop_back();
  std::replace(text.begin(), text.end(), '"', '`');
  return text;
}

#define CHECK_PARSES(format, line, part) CHECK(doctest::String(parse(format, line).c_str()) == Contains(part))

mr::FieldType maybe(Kind kind) { return mr::FieldType::optional(kind); }

std::string request(std::string_view rest) { return "::1 - - [17/May/2015:10:05:03 +0200] " + std::string(rest); }

TEST_CASE("access logs: common, combined, longer and cut off") {
  const LogFormat format = LogFormat::access();
  CHECK(parse(format, R"x(h id a user [17/May/2015:10:05:03 +0200] "GET /a b HTTP/1.1" 200 5 "r" "x (y)")x") ==
        "host=`h`,ident=`id`,user=`a user`,ts=`2015-05-17T08:05:03Z`,method=`GET`,path=`/a b`,protocol=`HTTP/1.1`,"
        "status=200,bytes=5,referer=`r`,agent=`x (y)`");
  const mr::Schema end{{"bytes", maybe(Kind::int64)}, {"referer", maybe(Kind::string)}, {"agent", maybe(Kind::string)}};
  const auto end_of = [&](const std::string& rest) { return parse(format, request(R"("GET /" 200)" + rest), end); };
  CHECK(end_of(" 5\r") == "bytes=5");
  CHECK(end_of(" 5 1234") == "bytes=5");
  CHECK(end_of(R"( - "-" "")") == "agent=``");
  CHECK(end_of(R"( 5 "r")") == "bytes=5,referer=`r`");
  CHECK(end_of(R"( 5 "r" "a" "10.0.0.1" 0.2)") == "bytes=5,referer=`r`,agent=`a`");
  CHECK(end_of(R"( 5 "r" "Mozil)") == "bytes=5,referer=`r`,agent=`Mozil`");
  CHECK(end_of(R"( 5 "a\" \"b\\" "\x22\xC3\xA9\q")") == R"(bytes=5,referer=`a\` \`b\\`,agent=`\`é\\q`)");
  CHECK(end_of(R"( 5 "\xe4\xe5" "a\nb")") == R"(bytes=5,referer=`\\xe4\\xe5`,agent=`a\\nb`)");
  CHECK(parse(format, " \t\r") == "blank");
}

TEST_CASE("access logs: a junk request line is all path") {
  const LogFormat format = LogFormat::access();
  CHECK_PARSES(format, request(R"("-" 408 -)"), "Z`,status=408");
  CHECK_PARSES(format, request(R"("" 400 0)"), "Z`,path=``,status=400");
  CHECK_PARSES(format, request(R"("\x16\x03\x01 \xFC" 400 0)"), R"(Z`,path=`\\x16\\x03\\x01 \\xFC`,status=400)");
  CHECK_PARSES(format, request(R"("GET /old" 200 0)"), "method=`GET`,path=`/old`,status");
}

TEST_CASE("access logs: a line that does not fit names the cause") {
  const LogFormat format = LogFormat::access();
  CHECK_PARSES(format, "not a request", "but the line has no ' [' after its user");
  CHECK_PARSES(format, request(R"("GET / HT)"), "after its path");
  CHECK_PARSES(format, request(R"("GET /" 20)"), R"("20" is not a status)");
  CHECK_PARSES(format, request(R"("GET /" 200 many)"), R"(field "bytes": "many" is not an integer)");
  CHECK_PARSES(format, "example.com:80 " + request(R"("GET /" 200 1)"), "more than HOST IDENT USER");
  CHECK(parse(format, request(R"("GET /" 200 -)"), {{"bytes", Kind::int64}}) ==
        R"(field "bytes": the line has no value for it, and it is not optional)");
  CHECK_THROWS_WITH_AS(parse(format, "", {{"referrer", Kind::string}}), Contains(R"(did you mean "referer"?)"),
                       mr::GraphError);
}

TEST_CASE("a real access log reads as a pattern and strptime read it" * doctest::skip(!support::has_shared_data())) {
  const mr::Pattern pattern(R"x((\S+) - - \[(.*?)\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "(.*?)" "(.*?)"?)x");
  mr::logs::Reader reader(LogFormat::access(), mr::layout_of<mr::AccessLogEntry>());
  std::istringstream log(support::read_file(support::shared_data() / "web/apache_combined.log"));
  mr::AccessLogEntry got;
  int count = 0;
  for (std::string line; std::getline(log, line); ++count) {
    CAPTURE(line);
    const mr::Match match = pattern.match(line);
    REQUIRE(bool(match));
    REQUIRE(reader.read(line, &got));
    std::tm time{};
    REQUIRE(::strptime(std::string(match[2]).c_str(), "%d/%b/%Y:%H:%M:%S %z", &time) != nullptr);
    const int64_t offset = time.tm_gmtoff;
    REQUIRE(got.ts.millis() == (::timegm(&time) - offset) * 1000);
    const std::array<std::string, 8> fields{got.host,
                                            got.method.value(),
                                            got.path.value(),
                                            *got.protocol,
                                            std::to_string(got.status),
                                            got.bytes ? std::to_string(*got.bytes) : "-",
                                            got.referer.value_or("-"),
                                            got.agent.value_or("-")};
    for (size_t i = 0; i < 8; ++i) REQUIRE(fields[i] == match[i == 0 ? 1 : i + 2]);
  }
  CHECK(count == 10'000);
}

TEST_CASE("an nginx log_format, as a string or as the directive") {
  const LogFormat format = LogFormat::nginx(R"(
      log_format timed '$remote_addr $time_local "$request" $status '  # The rest is the upstream's.
                       "${scheme}://$host$request_uri rt=$request_time $upstream_status $msec";)");
  CHECK(parse(format, R"(::1 17/May/2015:10:05:03 +0000 "GET /\x22 HTTP/2.0" 200 )"
                      "https://a.example/x rt=0.25 502, 504 : 200 1431857103.125") ==
        R"(remote_addr=`::1`,time_local=`2015-05-17T10:05:03Z`,request=`GET /\` HTTP/2.0`,status=200,scheme=`https`,)"
        "host_request_uri=`a.example/x`,request_time=0.25,upstream_status=`502, 504 : 200`,"
        R"(msec=`2015-05-17T10:05:03.125Z`,method=`GET`,path=`/\``,protocol=`HTTP/2.0`)");

  const LogFormat json = LogFormat::nginx(R"(log_format j escape=json '{"n":"$bytes_sent","a":"$agent"}';)");
  CHECK(parse(json, R"({"n":"","a":"\"}\ud83d\ude00"})") == R"(agent=`\`}😀`)");
  CHECK(parse(json, R"({"n":"1","a":"cu)") == "bytes_sent=1,agent=`cu`");
  CHECK_PARSES(json, R"({"n":"1)", "after its bytes_sent");
  CHECK_PARSES(json, R"({"n":"1","a":""} more)", "goes on after its last field");
  CHECK_PARSES(json, "other", "does not start with");
  CHECK(parse(LogFormat::nginx("log_format raw escape=none $a|$b;"), R"(\x41\|-)") == R"(a=`\\x41\\`)");
  for (const char* wrong : {"combined", "$a $", "${a", "log_format x '$a"}) {
    CHECK_THROWS_AS(LogFormat::nginx(wrong), mr::GraphError);
  }
}

TEST_CASE("syslog: RFC 3164, rsyslog's files and RFC 5424") {
  const LogFormat format = LogFormat::syslog().in_zone("UTC").in_year(2023);
  CHECK(parse(format, "<34>Oct  1 22:14:15 web1 su[7]: failed: twice") ==
        "facility=4,severity=2,ts=`2023-10-01T22:14:15Z`,host=`web1`,app=`su`,pid=`7`,message=`failed: twice`");
  CHECK(parse(format, "2024-01-31T13:05:09.123456+01:00 web1 kernel: [ 1.5] up") ==
        "ts=`2024-01-31T12:05:09.123456Z`,host=`web1`,app=`kernel`,message=`[ 1.5] up`");
  CHECK_PARSES(format, "Oct 1 22:14:15 cron[1]: x", "Z`,app=`cron`,pid=`1`,message=`x`");
  CHECK_PARSES(format, "Oct 11 22:14:15 fe80:: last message repeated", "host=`fe80::`,message=`last message repeated`");
  CHECK(parse(format, R"(<165>1 2003-10-11T22:14:15.003Z h app - ID47 [a x="]\" y"][b] )"
                      "\xEF\xBB\xBFtext") ==
        "facility=20,severity=5,ts=`2003-10-11T22:14:15.003Z`,host=`h`,app=`app`,msgid=`ID47`,"
        R"(structured_data=`[a x=\`]\\\` y\`][b]`,message=`text`)");
  CHECK(parse(format, "<0>1 - - - - - -") == "facility=0,severity=0,message=``");
  CHECK_PARSES(format, "<192>Oct 11 22:14:15 h x", "priority");
  CHECK_PARSES(format, "<1>1 - h app", "ends before");
  CHECK_PARSES(format, R"(<1>1 - - - - - [a x="])", "never closed");
  CHECK_PARSES(format, "  at main.cpp:3", "expected a syslog line");
  CHECK_PARSES(format, "Feb 29 00:00:00 h x", "is not a day of 2023");
  CHECK_PARSES(format, "Feb 30 00:00:00 h x", R"("Feb 30 00:00:00" is not a day)");
}

TEST_CASE("T5: a syslog time is in the given zone, and in the nearest year") {
  const auto near = [](const char* now, const char* zone = "UTC") {
    return LogFormat::syslog().in_zone(zone).written_near(mr::parse_timestamp(now));
  };
  CHECK_PARSES(near("2025-01-01T00:00:05Z"), "Dec 31 23:59:59 h x", "2024-12-31T23:59:59Z");
  CHECK_PARSES(near("2024-12-31T23:59:55Z"), "Jan  1 00:00:01 h x", "2025-01-01T00:00:01Z");
  CHECK_PARSES(near("2024-12-31T15:00:00Z", "Asia/Tokyo"), "Jan  1 00:00:01 h x", "2024-12-31T15:00:01Z");
  CHECK_PARSES(near("2025-12-01T00:00:00Z"), "Feb 29 12:00:00 h x", "2024-02-29T12:00:00Z");
  CHECK_PARSES(near("2024-10-27T00:30:01Z", "Europe/Paris"), "Oct 27 02:30:00 h x", "2024-10-27T00:30:00Z");
  CHECK_PARSES(near("2024-10-27T01:30:01Z", "Europe/Paris"), "Oct 27 02:30:00 h x", "2024-10-27T01:30:00Z");
  CHECK_THROWS_WITH_AS(LogFormat::syslog().in_zone("Paris"), Contains("no time zone"), mr::GraphError);

  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> line{};
  REQUIRE(std::strftime(line.data(), line.size(), "%b %e %T h x", ::localtime_r(&now, &local)) > 0);
  mr::SyslogEntry entry;
  mr::logs::Reader(LogFormat::syslog(), mr::layout_of<mr::SyslogEntry>()).read(line.data(), &entry);
  CHECK(entry.ts.millis() == now * 1000);
}

TEST_CASE("a time is the same whichever came before it") {
  const mr::logs::TimeRules rules{.zone = "Asia/Kolkata", .year = 2024};
  const mr::Layout& layout = mr::layout_of<mr::Timestamp>();
  const auto read = [&](mr::logs::TimeReader& reader, const std::string& text) {
    mr::Timestamp time;
    try {
      reader.read(text, layout, &time);
    } catch (const mr::BadRecord&) {
      return int64_t{-1};
    }
    return time.millis();
  };
  mr::logs::TimeReader used(rules);
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  for (const char* date : {"17/May/2015:", "2015-05-17T", "May 17 "}) {
    for (int i = 0; i < 2000; ++i) {
      const std::string text = fmt::format("{}10:0{}:{:02}{}{}", date, random() % 2, random() % 62,
                                           std::array{"", ".5", ",125", "."}[random() % 4],
                                           std::array{"", "", "", "Z", "+01:00", " PM"}[random() % 6]);
      mr::logs::TimeReader fresh(rules);
      CAPTURE(text);
      REQUIRE(read(used, text) == read(fresh, text));
    }
  }
  CHECK(read(used, "1970-01-01 05:30:01") == 1000);
  CHECK(read(used, "1970-01-01 00:00:01 UTC") == 1000);
}

TEST_CASE("logfmt") {
  const mr::Schema wanted{
      {"msg", maybe(Kind::string)}, {"http_status", maybe(Kind::int32)}, {"ok", maybe(Kind::boolean)}};
  const auto pairs = [&](std::string_view line) { return parse(LogFormat::logfmt(), line, wanted); };
  CHECK(pairs(R"(x="ok=no" msg="a \"b\"\n\u00e9"  http.status=200 ok)") ==
        R"(msg=`a \`b\`\né`,http_status=200,ok=true)");
  CHECK(pairs("msg=first\tmsg=a=b http_status= msg") == "msg=`a=b`");
  CHECK(pairs("msg=") == "msg=``");
  CHECK(pairs("panic: out of range") == "expected key=value pairs, but the line has none");
  CHECK(pairs(R"(msg="cut)") == R"("msg" has a value whose quote is never closed)");
  CHECK(pairs(R"(msg="a"b)") == R"("msg" has text after its closing quote)");
  CHECK(pairs(R"({"msg":"a=b"})") == R"("{"msg":"a=b"}" is not key=value)");
}

TEST_CASE("a pattern's named groups") {
  const LogFormat format = LogFormat::regex(R"(^(?<z>\d+) (x )?(?:(?<a>\w+)=)?(?<rest>.*))");
  CHECK(parse(format, "1 k=v") == "z=`1`,a=`k`,rest=`v`");
  CHECK(parse(format, "1 x ") == "z=`1`,rest=``");
  CHECK(parse(format, "007 ", {{"z", Kind::int8}}) == "z=7");
  CHECK_PARSES(format, "none", "does not match");
  CHECK_THROWS_AS(LogFormat::regex("(a)"), mr::GraphError);
}

TEST_CASE("a damaged line is read or refused, and nothing outside it is touched") {
  const std::vector<std::pair<LogFormat, std::string>> samples{
      {LogFormat::access(), request(R"("GET /\x22 HTTP/1.1" 200 5 "\u00e9" "a\"")")},
      {LogFormat::nginx("$time_local $upstream_addr \"$request\""), R"(17/May/2015:10:05:03 +0000 a, b "GET /")"},
      {LogFormat::syslog(), R"(<1>1 2003-10-11T22:14:15.003Z h a p m [a x="\]"] text)"},
      {LogFormat::syslog(), "<1>Oct 11 22:14:15.5 h a[1]: text"},
      {LogFormat::logfmt(), R"(a="x\"\ud83d" b=1 c)"}};
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp)
  for (const auto& [format, line] : samples) {
    const mr::Layout layout =
        mr::row_layout(format.schema().size() > 0 ? format.schema() : mr::Schema{{"a", Kind::string}});
    mr::logs::Reader reader(format, layout);
    mr::Row row;
    int refused = 0;
    for (int i = 0; i < 1000; ++i) {
      std::vector<char> damaged(line.begin(), line.end() - static_cast<ptrdiff_t>(i % 2 * (random() % line.size())));
      damaged[random() % damaged.size()] = line[random() % line.size()];
      try {
        reader.read({damaged.data(), damaged.size()}, &row);
      } catch (const mr::BadRecord&) {
        ++refused;
      }
    }
    CHECK((refused > 0 && refused < 1000));
  }
}

}  // namespace
