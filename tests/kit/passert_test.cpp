#include "helpers.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <numeric>
#include <unordered_map>

using namespace std::chrono_literals;

namespace {

/// What a test that does `body` with a TestPipeline fails with.
std::string failure_of(const std::function<void(mr::TestPipeline&)>& body) {
  try {
    mr::TestPipeline p;
    body(p);
  } catch (const mr::Error& error) {
    return error.what();
  }
  return "";
}

#define CHECK_HAS(text, part) CHECK_MESSAGE((text).find(part) != std::string::npos, (text))

}  // namespace

TEST_CASE("words are counted") {
  mr::TestPipeline p;
  const auto counts = p | mr::Create({"to", "be", "or", "not", "to", "be"}) | mr::Count::per_element();
  mr::PAssert::that(counts).contains_in_any_order({{"to", 2}, {"be", 2}, {"or", 1}, {"not", 1}});
  p.run();
}

TEST_CASE("a mismatch names its line and lists what is missing and unexpected, repeats included") {
  int line = 0;
  const std::string failure = failure_of([&](mr::TestPipeline& p) {
    line = __LINE__ + 1;
    mr::PAssert::that(p | mr::Create({"a", "b", "b", "c "})).contains_in_any_order({"c", "b", "a"});
    p.run();
  });
  CHECK(failure == "PAssert: " __FILE__ ":" + std::to_string(line) +
                       ": expected 3 elements, found 4\n"
                       "  missing (1):\n    \"c\"\n"
                       "  unexpected (2):\n    \"b\"\n    \"c \"");
}

TEST_CASE("each kind of check can pass and fail") {
  using Check = std::function<void(const mr::Assertion<int>&)>;
  const auto on = [](const std::vector<int>& values, const Check& check) {
    return failure_of([&](mr::TestPipeline& p) {
      check(mr::PAssert::that(p | mr::Create(values)));
      p.run();
    });
  };
  const Check empty = [](const auto& that) { that.is_empty(); };
  CHECK(on({}, empty) == "");
  CHECK_HAS(on({7}, empty), "unexpected (1):\n    7");
  CHECK_HAS(on(std::vector<int>(1000), empty), "and 980 more");

  const Check seven = [](const auto& that) { that.is_singleton(7); };
  CHECK(on({7}, seven) == "");
  CHECK_HAS(on({}, seven), "expected 1 element, found 0\n  missing (1):\n    7");
  CHECK_HAS(on({7, 7}, seven), "found 2");

  const Check adds_up = [](const auto& that) {
    that.satisfies([](const std::vector<int>& all) { return std::accumulate(all.begin(), all.end(), 0) == 6; });
  };
  CHECK(on({1, 2, 3}, adds_up) == "");
  CHECK_HAS(on({1, 2}, adds_up), "the check returned false\n  elements (2):\n    1\n    2");
  CHECK_HAS(on({}, adds_up), "there are no elements");
  const Check throws = [](const auto& that) {
    that.satisfies([](const std::vector<int>&) { throw std::runtime_error("too few"); });
  };
  CHECK_HAS(on({1}, throws), "too few");
}

TEST_CASE("equal values match although their encodings differ") {
  using Table = std::unordered_map<int, double>;
  mr::TestPipeline p;
  const auto tables = p | mr::Create<Table>({Table{{1, 0.0}, {2, 2.5}, {3, 1.0}}});
  mr::PAssert::that(tables).is_singleton({{3, 1.0}, {2, 2.5}, {1, -0.0}});
  p.run();
}

TEST_CASE("an assertion that does not run fails") {
  const auto assertion = [](mr::TestPipeline& p) { mr::PAssert::that(p | mr::Create({1})).is_singleton(1); };
  const std::string never = failure_of(assertion);
  CHECK_HAS(never, "the pipeline was never run");
  CHECK_HAS(never, "passert_test.cpp:");
  CHECK_HAS(failure_of([&](mr::TestPipeline& p) {
              p.run();
              assertion(p);
            }),
            "the pipeline grew after it was run");
  CHECK_HAS(failure_of([](mr::TestPipeline& p) {
              mr::PAssert::that(p | mr::Create({1})).is_empty();
              CHECK_THROWS_AS(p.start().wait_until_finish(), mr::JobError);
            }),
            "the job failed");
  CHECK(failure_of([&](mr::TestPipeline& p) {
          assertion(p);
          throw mr::Error("the test's own");
        }) == "the test's own");

  mr::Pipeline plain;
  CHECK_THROWS_AS(mr::PAssert::that(plain | mr::Create({1})).is_empty(), mr::GraphError);
}

TEST_CASE("assertions narrow to a window, and late records stay out of the working folder") {
  mr::TestStream<std::string> events;
  events.add_elements({{"a", at(1s)}, {"a", at(2s)}, {"b", at(61s)}}).advance_watermark_to(at(60s));
  events.add_element("late", at(3s));
  const auto counts_of = [&](mr::Pipeline& p) {
    return p | events | mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_element();
  };
  std::string folder;
  {
    mr::TestPipeline p({.log_level = mr::LogLevel::error});
    const auto counts = counts_of(p);
    mr::PAssert::that(counts).in_window({at(0s), at(60s)}).is_singleton({"a", 2});
    mr::PAssert::that(counts).in_on_time_pane({at(60s), at(120s)}).is_singleton({"b", 1});
    mr::PAssert::that(counts).in_late_panes({at(0s), at(60s)}).is_empty();
    CHECK(p.run().rejects().late == 1);
    folder = p.options().checkpoint_dir;
    CHECK(std::filesystem::exists(folder + "/rejects"));
    CHECK(std::filesystem::path(folder).is_absolute());
  }
  CHECK_FALSE(std::filesystem::exists(folder));

  mr::TestPipeline p({.log_level = mr::LogLevel::error});
  mr::PAssert::that(counts_of(p)).in_final_pane({at(0s), at(30s)}).is_singleton({"a", 2});
  CHECK_THROWS_WITH(p.run(), doctest::Contains("no element is in that window; some are in:\n"
                                               "    [1970-01-01T00:00:00.000Z, 1970-01-01T00:01:00.000Z)"));
}

namespace {
struct Forgetful {
  int value = 0;
};
}  // namespace

template <>
struct mr::Coder<Forgetful> {
  static CoderSpec spec() { return {"test:forgetful"}; }
  static constexpr bool deterministic = true;
  static void encode(const Forgetful& /*value*/, Encoder& out) { out.byte(0); }
  static void decode(Decoder& in, Forgetful& slot) { slot.value = in.byte(); }
};

TEST_CASE("a TestPipeline catches a coder that loses data") {
  const auto test = [](mr::TestPipeline& p) {
    const auto values = p | mr::Create({Forgetful{5}}) | mr::Map([](const Forgetful& each) { return each.value; });
    mr::PAssert::that(values).is_singleton(5);
    p.run();
  };
  CHECK_HAS(failure_of(test), "unexpected (1):\n    0");
  mr::TestPipeline easy({.experiments = {"batch_size=1024"}});
  CHECK_NOTHROW(test(easy));
}
