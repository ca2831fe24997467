#include <millrace/engine/sql/sql_transform.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

namespace {

using namespace std::chrono_literals;

mr::Timestamp at(int64_t seconds) { return mr::Timestamp::from_millis(1000 * seconds); }

}  // namespace

TEST_CASE("windowed collections join per window") {
  for (const mr::PipelineOptions& way : support::hard_sql_ways()) {
    mr::Pipeline p(way);
    mr::TestStream<int64_t> stream;
    stream.add_element(10, at(1)).add_element(11, at(2)).add_element(20, at(3)).add_element(21, at(12));
    stream.advance_watermark_to(at(10)).add_element(31, at(4)).add_element(20, at(13)).add_element(41, at(25));
    const auto numbers = p | stream | mr::WindowInto(mr::FixedWindows::of(10s));
    const auto pairs = numbers | mr::SqlTransform::query(R"(
        SELECT COALESCE(l.value, 0) * 100 + COALESCE(r.value, 0)
        FROM (SELECT * FROM PCOLLECTION WHERE MOD(value, 2) = 0) AS l
        FULL JOIN (SELECT * FROM PCOLLECTION WHERE MOD(value, 2) = 1) AS r ON l.value + 1 = r.value)")
                                     .as<int64_t>();
    const auto got = support::collect(pairs | mr::ParDo([](int64_t pair, mr::Window window, mr::Output<int64_t>& out) {
                                        out((window.start.millis() * 10) + pair);
                                      }));
    support::run(p);
    CHECK(got.sorted() == std::vector<int64_t>{1011, 2000, 102021, 200041});
  }
}
