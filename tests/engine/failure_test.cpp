#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <numeric>

using namespace std::chrono_literals;
using support::collect;
using support::run;
using Ints = std::vector<int64_t>;

namespace {

template <class Error, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

#define CHECK_MENTIONS(text, part)                \
  do {                                            \
    const std::string whole = (text);             \
    CAPTURE(whole);                               \
    CHECK(whole.find(part) != std::string::npos); \
  } while (false)

/// The rows of a batch are the lines of a file.
class Lines final : public mr::Source {
 public:
  explicit Lines(Ints values) : values_(std::move(values)) {}

  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    splits.push_back(std::make_unique<Reader>(values_));
    return splits;
  }

 private:
  class Reader final : public mr::Split, public mr::RecordOrigin {
   public:
    explicit Reader(const Ints& values) : values_(values) {}
    mr::ReadResult read(mr::Turn& turn) override {
      mr::Batch batch = turn.batch_of(values_.data(), values_.size());
      batch.origin = this;
      turn.output().send(batch);
      return mr::ReadResult::done;
    }
    std::string place(size_t row) const override { return "numbers:" + std::to_string(values_[row]); }
    std::string_view record(size_t /*row*/) const override { return "raw \xFF"; }

   private:
    const Ints& values_;
  };

  Ints values_;
};

mr::Read<int64_t> read_numbers(int64_t count, mr::SourceKind kind = mr::SourceKind::finite) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return mr::Read<int64_t>({std::make_shared<Lines>(values), kind});
}

int64_t refuse_seven(int64_t n) {
  if (n == 7) throw mr::BadRecord("seven is unlucky");
  return n;
}

std::string only_rejects_file(const support::TempDir& dir) {
  std::string contents;
  for (const auto& file : std::filesystem::directory_iterator(dir.path() / "rejects"))
    contents += support::read_file(file);
  return contents;
}

struct Outer {
  auto expand(const mr::PCollection<int64_t>& input) const {
    return input |
           mr::named("Inner", mr::Map([](int64_t n) { return n < 5 ? n : throw std::range_error("too large"); }));
  }
};

}  // namespace

TEST_CASE("an exception in user code fails the job, names the transform and reaches the caller") {
  mr::Pipeline p;
  p | read_numbers(10) | mr::FlatMap([](int64_t n) { return Ints{n}; }) | Outer{};
  const mr::PipelineResult result = p.run();
  try {
    result.wait_until_finish();
    FAIL("the job did not fail");
  } catch (const mr::JobError& error) {
    CHECK(std::string(error.what()) == "Outer/Inner: numbers:5: too large");
    CHECK(error.transform() == "Outer/Inner");
    CHECK_THROWS_AS(std::rethrow_if_nested(error), std::range_error);
  }
  CHECK(result.state() == mr::JobState::failed);
}

TEST_CASE("a failure downstream cannot be swallowed by user code upstream") {
  mr::Pipeline p;
  p | read_numbers(1) | mr::FlatMap([](int64_t, mr::Output<int64_t>& out) {
    try {
      for (int64_t n = 0; n < 10'000; ++n) out(n);
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  }) | Outer{};
  CHECK_MENTIONS(message_of<mr::JobError>([&] { run(p); }), "Outer/Inner");
}

TEST_CASE("a bad record is traced to its origin through filters, maps and fan-outs") {
  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto [good, bad] =
        p | read_numbers(3000) | mr::Filter([](int64_t n) { return n % 3 != 0; }) |
        mr::FlatMap([](int64_t n) { return Ints(n == 1000 ? 2500 : n % 4, n); }) |
        mr::Map([](int64_t n) { return n; }) |
        mr::with_dead_letters(mr::Map([](int64_t n) { return n % 5 == 0 ? throw std::logic_error("no") : n; }));
    const auto rejects = collect(bad);
    const auto kept = collect(good | mr::Count::globally());
    run(p);
    int64_t total = 0;
    for (int64_t n = 0; n < 3000; ++n) total += n % 3 == 0 ? 0 : n == 1000 ? 2500 : n % 4;
    size_t misplaced = 0;
    for (const mr::Reject& reject : rejects.values()) {
      misplaced += reject.origin == "numbers:" + std::to_string(reject.element_as<int64_t>()) ? 0 : 1;
    }
    CHECK(misplaced == 0);
    CHECK(rejects.values().size() > 2500);
    CHECK(kept.values() == Ints{total - static_cast<int64_t>(rejects.values().size())});
  }
}

TEST_CASE("a bad record fails a finite job, and is set aside by an endless one or on request") {
  const support::TempDir dir;
  mr::PipelineOptions options{.checkpoint_dir = dir.path(), .log_level = mr::LogLevel::off};
  auto kind = mr::SourceKind::finite;
  bool fails = false;
  SUBCASE("finite") { fails = true; }
  SUBCASE("finite, rejecting") { options.on_bad_record = mr::OnBadRecord::reject; }
  SUBCASE("endless") { kind = mr::SourceKind::endless; }
  SUBCASE("endless, failing") {
    kind = mr::SourceKind::endless;
    options.on_bad_record = mr::OnBadRecord::fail;
    fails = true;
  }
  mr::Pipeline p(options);
  const auto got = collect(p | read_numbers(9, kind) | mr::named("Check", mr::Map(refuse_seven)));
  if (fails) {
    CHECK_MENTIONS(message_of<mr::JobError>([&] { run(p); }), "Check: numbers:7: seven is unlucky");
    return;
  }
  run(p);
  CHECK(got.values() == Ints{0, 1, 2, 3, 4, 5, 6, 8});
  CHECK(only_rejects_file(dir) ==
        R"({"version":1,"kind":"bad","transform":"Check","reason":"seven is unlucky","origin":"numbers:7",)"
        R"("record_base64":"cmF3IP8=","element":"7","encoded_element_base64":"Bw=="})"
        "\n");
}

TEST_CASE("an endless job that rejects nearly everything gives up") {
  const support::TempDir dir;
  mr::Pipeline p({.checkpoint_dir = dir.path(), .log_level = mr::LogLevel::off});
  p | read_numbers(5000, mr::SourceKind::endless) | mr::Map([](int64_t) { return refuse_seven(7); });
  CHECK_MENTIONS(message_of<mr::JobError>([&] { run(p); }), "nearly every record");
}

TEST_CASE("a job that cannot keep its rejects fails rather than lose them") {
  const support::TempDir dir;
  support::write_file(dir / "file", "");
  mr::Pipeline p(
      {.checkpoint_dir = dir / "file", .on_bad_record = mr::OnBadRecord::reject, .log_level = mr::LogLevel::off});
  p | read_numbers(9) | mr::Map(refuse_seven);
  CHECK_MENTIONS(message_of<mr::Error>([&] { run(p); }), "cannot keep rejected records");
}

TEST_CASE("a rejected record leaves none of its outputs, or fails the job if it is too late for that") {
  const auto emit_then_throw = [](int64_t outputs) {
    return mr::with_dead_letters(mr::FlatMap([outputs](int64_t n, mr::Output<int64_t>& out) {
      for (int64_t i = 0; i < (n == 7 ? outputs : 1); ++i) out(n);
      refuse_seven(n);
    }));
  };
  mr::Pipeline few;
  const auto got = collect((few | read_numbers(9) | emit_then_throw(50)).first);
  run(few);
  CHECK(got.values() == Ints{0, 1, 2, 3, 4, 5, 6, 8});

  mr::Pipeline many;
  many | read_numbers(9) | emit_then_throw(50'000);
  CHECK_MENTIONS(message_of<mr::JobError>([&] { run(many); }), "after the record had had effects");
}

TEST_CASE("timestamps out of range, or moved back by a DoFn, are errors") {
  mr::Pipeline range;
  range | read_numbers(2) | mr::WithTimestamps([](int64_t n) { return mr::Timestamp::from_millis(n * INT64_MAX); });
  CHECK_MENTIONS(message_of<mr::JobError>([&] { run(range); }), "numbers:1: the timestamp");

  mr::Pipeline back;
  back | read_numbers(2) | mr::WithTimestamps([](int64_t n) { return mr::Timestamp::from_millis(n); }) |
      mr::ParDo([](int64_t n, mr::TimedOutput<int64_t>& out) { out.at(mr::Timestamp::from_millis(0), n); });
  CHECK_MENTIONS(message_of<mr::JobError>([&] { run(back); }), "allowed_skew");
}

TEST_CASE("cancel stops a job, even inside an element that never ends") {
  std::atomic<bool> started = false;
  mr::Pipeline p;
  p | read_numbers(1) | mr::FlatMap([&started](int64_t n, mr::Output<int64_t>& out) {
    started = true;
    started.notify_all();
    for (;;) out(n);
  }) | mr::Count::globally();
  const mr::PipelineResult result = p.run();
  started.wait(false);
  CHECK(result.wait_until_finish(0ms) == mr::JobState::running);
  result.cancel();
  CHECK(result.wait_until_finish() == mr::JobState::cancelled);
}

TEST_CASE("a wrong graph is refused as it is built, and leaves the pipeline as it was") {
  mr::Pipeline p;
  const auto finite = p | mr::named("Numbers", read_numbers(3));
  const auto endless = p | read_numbers(3, mr::SourceKind::endless_without_event_time);
  const auto windowed = finite | mr::WindowInto(mr::FixedWindows::of(1s));
  const std::string before = p.graph().fingerprint();
  const auto refusal = [](const auto& action) { return message_of<mr::GraphError>(action); };

  CHECK_MENTIONS(refusal([&] { p | mr::named("Numbers", read_numbers(3)); }), "two transforms are named");
  CHECK_MENTIONS(refusal([&] { endless | mr::Count::per_element(); }), "Count: ");
  CHECK_MENTIONS(refusal([&] { endless | mr::WindowInto(mr::FixedWindows::of(1s)); }), "no event time");
  CHECK_MENTIONS(refusal([&] { endless | mr::WithTimestamps(mr::Timestamp::from_millis); }), "with_max_delay");
  CHECK_MENTIONS(refusal([&] { windowed | mr::Count::globally(); }), "without_defaults");
  CHECK_MENTIONS(refusal([&] { std::vector{finite, windowed} | mr::Flatten(); }), "Flatten: ");
  mr::Pipeline other;
  const auto reals = other | mr::Create({1.5});
  CHECK_MENTIONS(refusal([&] { reals | mr::Count::per_element(); }), "may encode differently");
  CHECK_MENTIONS(refusal([&] { std::vector{finite, other | read_numbers(1)} | mr::Flatten(); }), "different pipelines");
  CHECK(p.graph().fingerprint() == before);

  finite | mr::Map([](int64_t n) { return n; });
  CHECK(p.graph().fingerprint() != before);
}

TEST_CASE("a function on the wrong edge, or one that returns borrowed data, fails a concept") {
  using Numbers = mr::PCollection<int64_t>;
  const auto of_number = [](int64_t n) { return n; };
  const auto of_text = [](std::string_view text) { return text; };
  const auto borrows = [](const int64_t& n) { return std::span(&n, 1); };
  const auto points = [](const int64_t& n) { return &n; };
  auto mutates = [count = 0](int64_t) mutable { return ++count; };
  CHECK(mr::TransformOf<decltype(mr::Map(of_number)), Numbers>);
  CHECK_FALSE(mr::TransformOf<decltype(mr::Map(of_text)), Numbers>);
  CHECK_FALSE(mr::TransformOf<decltype(mr::ParDo(of_text)), Numbers>);
  CHECK_FALSE(mr::TransformOf<decltype(mr::Map(borrows)), Numbers>);
  CHECK_FALSE(mr::TransformOf<decltype(mr::Map(points)), Numbers>);
  CHECK_FALSE(mr::TransformOf<decltype(mr::Map(mutates)), Numbers>);
  CHECK_FALSE(mr::TransformOf<mr::GroupByKey, Numbers>);
}
