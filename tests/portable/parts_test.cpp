#include <millrace/engine/millrace.hpp>
#include <millrace/engine/portable/fn_api/questions.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>
#include <millrace/engine/runtime/weighing.hpp>
#include <millrace/engine/sql/sql_transform.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <doctest/doctest.h>

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using namespace millrace::portable;

namespace {

/// What a runner says to a pipeline, or nothing if it takes it.
std::string refusal(const std::string& runner, mr::FunctionRef<void(const mr::PCollection<int64_t>&)> apply) {
  mr::Pipeline pipeline;
  pipeline.begin().builder().is_distributed = true;
  try {
    apply(pipeline | mr::named("Numbers", mr::GenerateSequence::from(0)));
    lower(pipeline.graph(), {.runner = runner});
  } catch (const mr::Error& error) {
    return error.what();
  }
  return {};
}

/// The last element that stays whole and the first that goes, and what is kept of the one in hand.
std::string split(double fraction, int64_t estimate, InputPosition position, std::vector<int64_t> allowed = {}) {
  DesiredSplit desired;
  desired.set_fraction_of_remainder(fraction);
  desired.set_estimated_input_elements(estimate);
  desired.mutable_allowed_split_points()->Add(allowed.begin(), allowed.end());
  std::string kept;
  const auto cut =
      split_input(desired, position, [&](double share) { return !(kept = fmt::format(" {}", share)).empty(); });
  return cut ? fmt::format("{} {}{}", cut->last_primary_element(), cut->first_residual_element(), kept) : "none";
}

}  // namespace

TEST_CASE("what a runner cannot do is refused by the transform's name") {
  const auto nothing = [](const mr::PCollection<int64_t>& /*numbers*/) {};
  CHECK(refusal("FlinkRunner", nothing) == "");
  CHECK(refusal("SparkRunner", nothing).starts_with("Numbers/Read: its output is endless"));

  const std::string late_time = refusal("PrismRunner", [](const mr::PCollection<int64_t>& numbers) {
    const auto time_of = [](int64_t number) { return mr::Timestamp::from_millis(number); };
    std::vector{numbers, numbers} | mr::Flatten() | mr::named("Time", mr::WithTimestamps(time_of).with_max_delay(1s));
  });
  CHECK(late_time.starts_with("Time: "));
  CHECK(late_time.find("Flatten stands between") != std::string::npos);

  const auto ticks_of_each = [](const mr::PCollection<int64_t>& numbers) {
    numbers | mr::named("Ticks", mr::Read<int64_t>({.kind = mr::SourceKind::endless}));
  };
  CHECK(refusal("FlinkRunner", ticks_of_each) == "");
  CHECK(refusal("PrismRunner", ticks_of_each).starts_with("Ticks: Prism cannot keep the watermark"));

  const auto sql = [](const std::string& text) {
    return refusal("PrismRunner",
                   [&](const auto& numbers) { numbers | mr::SqlTransform::query(text).changes<mr::Row>(); });
  };
  CHECK(sql("SELECT COUNT(*) FROM PCOLLECTION").find("updates its results") != std::string::npos);
  CHECK(sql("SELECT value FROM PCOLLECTION LIMIT 3").find("Limit: it needs all of its endless input") !=
        std::string::npos);
}

TEST_CASE("a value in several windows is that many elements, and one that is cut short is none") {
  WireCoder coder({.type = mr::element_type<int64_t>(), .windowing = {mr::FixedWindows::of(1s)}});
  // At 5 ms, in [0, 8) and [4, 12), in the only pane: one byte that holds 7.
  constexpr auto kValue =
      "\x80\0\0\0\0\0\0\5"
      "\0\0\0\2\x80\0\0\0\0\0\0\x08\x08\x80\0\0\0\0\0\0\x0c\x08"
      "\x07\1\7"sv;
  for (size_t size = 0; size < kValue.size(); ++size) {
    mr::Decoder part(kValue.substr(0, size));
    CHECK_THROWS_AS(coder.decode(part), mr::DecodeError);
    CHECK(coder.decoded() == 0);
  }
  mr::Decoder whole(kValue);
  coder.decode(whole);
  const mr::Batch batch = coder.batch();
  REQUIRE(batch.size == 2);
  CHECK(whole.remaining() == 0);
  CHECK((batch.values<int64_t>()[0] == 7 && batch.values<int64_t>()[1] == 7));
  CHECK(batch.timestamps[1].millis() == 5);
  CHECK((batch.windows[0].start.millis() == 0 && batch.windows[1].start.millis() == 4));
  CHECK(batch.panes[1] == mr::PaneInfo::only());
}

TEST_CASE("rows weigh their slots, and what the middle one of them owns besides") {
  using Numbers = std::vector<double>;
  const std::vector<Numbers> values{{}, {}, Numbers(1000), {}};
  const mr::Batch batch{.slots = values.data(), .size = values.size()};
  const auto weigh = [&](const std::vector<uint32_t>& rows) {
    return mr::weigh_middle_row(*mr::element_type<Numbers>(), batch, mr::Selection::of(rows));
  };
  CHECK(weigh({0, 1, 2}) == sizeof(Numbers));
  CHECK(weigh({1, 2, 3}) > 1000 * sizeof(double));
}

TEST_CASE("a bundle gives away only what it has not begun") {
  CHECK(split(0.5, 16, {.begun = 4}) == "9 10");
  CHECK(split(0, 16, {.begun = 4}) == "3 4");
  CHECK(split(0, 16, {}) == "0 1");
  CHECK(split(0.5, 16, {.begun = 4, .end = 8}) == "5 6");
  CHECK(split(0.5, 16, {.begun = 4}, {2, 12, 14}) == "11 12");
  CHECK(split(0.5, 16, {.begun = 4}, {2}) == "none");
  CHECK(split(0.5, 4, {.begun = 4}) == "none");
  CHECK(split(0.5, 1, {.begun = 1, .fraction_left = 0.8}) == "-1 1 0.5");
  CHECK(split(0.125, 4, {.begun = 3, .fraction_left = 1}) == "1 3 0.25");
}
