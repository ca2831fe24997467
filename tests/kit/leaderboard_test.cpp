#include <millrace/engine/testing/testing.hpp>

#include "../../examples/leaderboard/team_scores.hpp"

#include <doctest/doctest.h>

using namespace std::chrono_literals;

TEST_CASE("the leaderboard gives early, on-time and late totals") {
  const mr::Timestamp noon = std::chrono::sys_days(2024y / 5 / 1) + 12h;
  const mr::Window hour{noon, noon + 1h};
  mr::TestStream<Score> game;
  game.add_element({"red", 3}, noon + 5min)
      .advance_processing_time(11s)  // The early trigger fires.
      .add_element({"red", 4}, noon + 40min)
      .advance_watermark_to(hour.end)  // The window closes.
      .add_element({"red", 1}, noon + 50min)
      .advance_watermark_to(hour.end + 24h)  // It expires.
      .add_element({"red", 100}, noon + 55min);

  mr::TestPipeline p({.log_level = mr::LogLevel::error});
  const auto totals = p | game | TeamScores();
  mr::PAssert::that(totals).in_early_panes(hour).is_singleton({"red", 3});
  mr::PAssert::that(totals).in_on_time_pane(hour).is_singleton({"red", 7});
  mr::PAssert::that(totals).in_late_panes(hour).is_singleton({"red", 8});
  CHECK(p.run().rejects().late == 1);
}

TEST_CASE("the leaderboard's last pane is the one at the window's expiry") {
  const mr::Window hour{mr::Timestamp(), mr::Timestamp() + 1h};
  mr::TestStream<Score> game;
  game.add_element({"red", 3}, hour.start).advance_processing_time(11s).add_element({"red", 4}, hour.start);
  mr::TestPipeline p;
  const auto totals = p | game | TeamScores();
  mr::PAssert::that(totals).in_window(hour).contains_in_any_order({{"red", 3}, {"red", 7}});
  mr::PAssert::that(totals).in_final_pane(hour).is_singleton({"red", 7});
  p.run();
}
