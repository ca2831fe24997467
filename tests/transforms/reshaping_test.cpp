
#include "support/files.hpp"
#include "transforms/data.hpp"

#include <atomic>

using data::Pair;
using support::collect;
using Maybe = std::optional<int64_t>;
using Joined = mr::KV<std::string, mr::KV<Maybe, Maybe>>;

namespace {

std::vector<Joined> nested_loops(const std::vector<Pair>& left, const std::vector<Pair>& right, bool keep_left,
                                 bool keep_right) {
  std::vector<Joined> rows;
  for (const Pair& a : left) {
    for (const Pair& b : right) {
      if (a.key == b.key) rows.push_back({a.key, {a.value, b.value}});
    }
    if (keep_left && !data::grouped(right).contains(a.key)) rows.push_back({a.key, {a.value, {}}});
  }
  for (const Pair& b : right) {
    if (keep_right && !data::grouped(left).contains(b.key)) rows.push_back({b.key, {{}, b.value}});
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

template <class Row>
std::vector<Joined> widened(const support::Collected<Row>& collected) {
  std::vector<Joined> rows;
  for (const auto& [key, sides] : collected.values()) rows.push_back({key, {sides.key, sides.value}});
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace

TEST_CASE("joins equal nested loops") {
  std::vector<Pair> left = data::pairs(50, 3);
  std::vector<Pair> right = data::pairs(40, 4);
  left.push_back({"only left", 1});
  right.push_back({"only right", 2});
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const std::tuple sides(p | mr::Create(left), p | mr::Create(right));
    const auto inner = collect(sides | mr::Join::inner());
    const auto left_outer = collect(sides | mr::Join::left_outer());
    const auto right_outer = collect(sides | mr::Join::right_outer());
    const auto full_outer = collect(sides | mr::Join::full_outer());
    const auto self = collect(std::tuple(get<0>(sides), get<0>(sides)) | mr::Join::inner());
    support::run(p);
    CHECK((widened(inner) == nested_loops(left, right, false, false)));
    CHECK((widened(left_outer) == nested_loops(left, right, true, false)));
    CHECK((widened(right_outer) == nested_loops(left, right, false, true)));
    CHECK((widened(full_outer) == nested_loops(left, right, true, true)));
    CHECK((widened(self) == nested_loops(left, left, false, false)));
  }
}

TEST_CASE("a join that explodes passes its rows on as it makes them, so that it can be cancelled half-way") {
  // Ten billion rows, which no memory would hold.
  const std::vector<mr::KV<int, int>> side(100'000);
  std::atomic<int64_t> rows = 0;
  mr::Pipeline p;
  std::tuple(p | mr::Create(side), p | mr::Create(side)) | mr::Join::inner() |
      mr::ParDo([&rows](const mr::KV<int, mr::KV<int, int>>& /*row*/) {
        if (++rows == 200'000) rows.notify_all();
      });
  const mr::PipelineResult job = p.run();
  for (int64_t seen = 0; (seen = rows) < 200'000;) rows.wait(seen);
  job.cancel();
  CHECK(job.wait_until_finish() == mr::JobState::cancelled);
}

TEST_CASE("CoGroupByKey gives each key the values of every input") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto names = p | mr::Create<mr::KV<int, std::string>>({{1, "tea"}, {2, "jam"}});
    const auto sales = p | mr::Create<mr::KV<int, double>>({{1, 2.5}, {1, 3.0}, {3, 9.0}});

    const auto lines = std::tuple(names, sales) | mr::CoGroupByKey() | mr::Map([](const auto& product) {
                         const auto& [its_names, its_sales] = product.value;
                         return fmt::format("{}: {} names, {} sales", product.key, its_names.size(), its_sales.size());
                       });
    const auto named_sales = std::tuple(names, sales) | mr::Join::inner();  // KV<int, KV<std::string, double>>

    const auto got = collect(lines);
    const auto joined = collect(named_sales | mr::Values());
    support::run(p);
    CHECK(got.sorted() ==
          std::vector<std::string>{"1: 1 names, 2 sales", "2: 1 names, 0 sales", "3: 0 names, 1 sales"});
    CHECK(joined.sorted() == std::vector<mr::KV<std::string, double>>{{"tea", 2.5}, {"tea", 3.0}});
  }
}

TEST_CASE("keys are added, swapped and taken off") {
  const std::string long_word(100, 'w');
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto words = p | mr::Create<std::string>({"ab", long_word});
    const auto by_size = words | mr::WithKeys([](const std::string& word) { return std::ssize(word); });
    const auto swapped = collect(by_size | mr::KvSwap());
    const auto keys = collect(by_size | mr::Keys());
    const auto values = collect(by_size | mr::Values());
    const auto by_view = collect(words | mr::WithKeys([](std::string_view word) { return word.substr(1); }));
    const auto by_copy = collect(words | mr::WithKeys([](const auto& word) { return word + "!"; }));
    support::run(p);
    using Texts = std::vector<mr::KV<std::string, std::string>>;
    CHECK(swapped.sorted() == std::vector<Pair>{{"ab", 2}, {long_word, 100}});
    CHECK(keys.sorted() == std::vector<int64_t>{2, 100});
    CHECK(values.sorted() == std::vector<std::string>{"ab", long_word});
    CHECK(by_view.sorted() == Texts{{"b", "ab"}, {long_word.substr(1), long_word}});
    CHECK(by_copy.sorted() == Texts{{"ab!", "ab"}, {long_word + "!", long_word}});
  }
}

TEST_CASE("Partition sends each element to one output, and one that fits none is a bad record") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto words = p | mr::Create({"a", "bb", "c", "dd", "e"});
    const auto by_length = words | mr::Partition(3, [](std::string_view word) { return word.size() - 1; });
    const std::array parts{collect(by_length[0]), collect(by_length[1]), collect(by_length[2])};
    support::run(p);
    CHECK(parts[0].sorted() == std::vector<std::string>{"a", "c", "e"});
    CHECK(parts[1].sorted() == std::vector<std::string>{"bb", "dd"});
    CHECK(parts[2].values().empty());
  }

  const auto itself = [](int64_t number) { return number; };
  const support::TempDir dir;
  mr::Pipeline rejecting(
      {.checkpoint_dir = dir.path(), .on_bad_record = mr::OnBadRecord::reject, .log_level = mr::LogLevel::off});
  const auto ones = collect((rejecting | mr::Create<int64_t>({1, -1, 0, 2, 1}) | mr::Partition(2, itself))[1]);
  const mr::PipelineResult result = rejecting.run();
  result.wait_until_finish();
  CHECK(ones.values() == std::vector<int64_t>{1, 1});
  CHECK(result.rejects().bad == 2);

  mr::Pipeline failing;
  const auto numbers = failing | mr::Create<int64_t>({2});
  numbers | mr::Partition(2, itself);
  CHECK_THROWS_WITH_AS(support::run(failing), doctest::Contains("partition 2 is not from 0 to 1"), mr::JobError);
  CHECK_THROWS_AS(numbers | mr::Partition(0, itself), mr::GraphError);
}
