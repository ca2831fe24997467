// What needs no server. tests/services/test_buckets.py and test_bucket_credentials.py have the rest.

#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/connectors/cloud/document.hpp>
#include <millrace/connectors/http/backoff.hpp>
#include <millrace/engine/files/schemes.hpp>

#include <doctest/doctest.h>

#include <random>

namespace millrace::cloud {

TEST_CASE("a checksum is the standard one, however the bytes are cut") {
  using enum Checksum::Kind;
  CHECK(Checksum(crc32c, "123456789").text() == to_base64("\xe3\x06\x92\x83"));
  CHECK(Checksum(crc32, "123456789").text() == to_base64("\xcb\xf4\x39\x26"));
  CHECK(Checksum().text() == "AAAAAA==");
  std::mt19937 random(1);
  std::string bytes(100'000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (int round = 0; round < 20; ++round) {
    const Checksum::Kind kind = round % 2 == 0 ? crc32 : crc32c;
    Checksum joined;
    while (joined.size() < bytes.size())
      joined.append(Checksum(kind, std::string_view(bytes).substr(joined.size(), random() % (2U << round))));
    CHECK(joined.text() == Checksum(kind, bytes).text());
  }
}

TEST_CASE("documents read alike from JSON and XML") {
  for (const Document& document :
       {Document::from_json(R"({"a": {"b": "x & \u00e9"}, "n": [1, 2]})"),
        Document::from_xml("<?xml version='1.0'?>\n <r><a><b>x &amp; &#233;</b></a><n>1</n><n>2</n><e/></r>")}) {
    CHECK(document["a"]["b"].text() == "x & é");
    REQUIRE(document.all("n").size() == 2);
    CHECK(document.all("n")[1].text() == "2");
    CHECK(document["missing"]["deeper"].text().empty());
  }
}

TEST_CASE("a document that is cut short or nested without end is empty") {
  CHECK(Document::from_json(R"({"a": "b")").empty());
  CHECK(Document::from_xml("<r><a>b</a>").empty());
  std::string json;
  std::string xml;
  for (int i = 0; i < 100'000; ++i) {
    json += R"({"a":)";
    xml += "<a>";
  }
  CHECK(Document::from_json(json + "1" + std::string(100'000, '}')).empty());
  CHECK(Document::from_xml(xml).empty());
}

TEST_CASE("what only looks like the end of an element hides no nesting") {
  for (const std::string start :
       {R"(<a b="/>">)", "<a b = '></a>'>", "<a><!-- </a> -->", "<a><![CDATA[</a>]]>", "<a><?b </a>?>"}) {
    const auto nested = [&](int depth) {
      std::string xml;
      for (int i = 0; i < depth; ++i) xml.insert(0, start).append("</a>");
      return Document::from_xml(xml);
    };
    CAPTURE(start);
    CHECK_FALSE(nested(32).empty());
    CHECK(nested(33).empty());
  }
}

TEST_CASE("only a scheme at the very start makes a URL of a path") {
  CHECK(scheme_of("gs://bucket/name") == "gs");
  for (const char* path : {"./gs://bucket", "logs/a://b", "gs:/bucket", "gs", ""}) CHECK(scheme_of(path).empty());
}

TEST_CASE("URLs") {
  CHECK(http::escape("a b+/é%~", "/") == "a%20b%2B/%C3%A9%25~");
  CHECK(http::unescape("a+b%2B%C3%A9%2") == "a b+é%2");
  CHECK(http::origin_of("HTTPS://me:secret@Example.org/a@b") == "https://example.org:443");
  CHECK(http::origin_of("http://[::1]?x") == "http://[::1]:80");
  CHECK(http::origin_of("http://[::1]:8/") == "http://[::1]:8");
  CHECK(http::origin_of("file:///a").empty());
  CHECK(http::parse_date("Sun, 06 Nov 1994 08:49:37 GMT") == 784111777);
}

TEST_CASE("a back-off ends with its tries, or when it is stopped") {
  http::Backoff few({.first = std::chrono::milliseconds(1), .attempts = 2});
  CHECK(few.wait({}));
  CHECK_FALSE(few.wait({}));
  std::stop_source stop;
  stop.request_stop();
  CHECK_FALSE(http::Backoff().wait({.headers = {{"retry-after", "300"}}}, stop.get_token()));
}

}  // namespace millrace::cloud
