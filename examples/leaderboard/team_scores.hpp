#pragma once

#include <millrace/engine/millrace.hpp>
#include <millrace/engine/transforms/sum.hpp>

#include <chrono>
#include <string>

struct Score {
  std::string team;
  int64_t points = 0;
  mr::Timestamp time;
};
BOOST_DESCRIBE_STRUCT(Score, (), (team, points, time))

// Each team's points in each hour of event time. A running total comes ten seconds after a team scores, the result when
// the hour is over, and a correction for each score that turns up within a day after that.
struct TeamScores {
  auto expand(const mr::PCollection<Score>& scores) const {
    using namespace std::chrono_literals;
    const auto trigger =
        mr::AfterWatermark::past_end_of_window()
            .with_early_firings(mr::AfterProcessingTime::past_first_element_in_pane().plus_delay_of(10s))
            .with_late_firings(mr::AfterPane::element_count_at_least(1));
    const auto hourly = mr::WindowInto(mr::FixedWindows::of(1h))
                            .triggering(trigger)
                            .with_allowed_lateness(24h)
                            .accumulating_fired_panes();
    return scores | hourly | mr::Map([](const Score& score) { return mr::KV{score.team, score.points}; }) |
           mr::Sum::per_key();
  }
};
