// A live leaderboard: team scores for each hour, with early results and corrections for late data.
//
//   ./run leaderboard --inputFile=scores.csv

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "team_scores.hpp"

#include <optional>

using namespace std::chrono_literals;

struct Options {
  std::optional<std::string> input_file;
  mr::Duration max_delay = 1min;

  void describe(mr::Help& help) const {
    help.summary("Prints an `hour team points timing` line whenever a team's total is due.");
    help(input_file, "A growing CSV file with the columns team, points and time. Without it, a short game is replayed")
        .placeholder("GLOB");
    help(max_delay, "How far a score's time may be behind that of a score before it, and still be on time");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, max_delay))

mr::TestStream<Score> short_game() {
  const mr::Timestamp noon = std::chrono::sys_days(2024y / 5 / 1) + 12h;
  mr::TestStream<Score> game;
  const auto score = [&](const char* team, int64_t points, mr::Duration after_noon) {
    game.add_element({team, points, noon + after_noon}, noon + after_noon);
  };
  score("red", 3, 5min);
  score("blue", 2, 6min);
  game.advance_processing_time(1min);
  score("red", 4, 40min);
  game.advance_watermark_to(noon + 1h);
  score("blue", 6, 55min);  // From a phone that was offline.
  return game;
}

struct Format {
  void process(const mr::KV<std::string, int64_t>& total, mr::Window hour, mr::PaneInfo pane,
               mr::Output<std::string>& out) const {
    using enum mr::PaneInfo::Timing;
    const char* timing = pane.timing == early ? "early" : pane.timing == late ? "late" : "on-time";
    out(fmt::format("{} {} {} {}", to_string(hour.start), total.key, total.value, timing));
  }
};

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto event_time =
        mr::WithTimestamps([](const Score& score) { return score.time; }).with_max_delay(options.max_delay);
    auto scores =
        options.input_file ? p | mr::CsvIO::read<Score>(*options.input_file).follow() | event_time : p | short_game();
    scores | TeamScores() | mr::ParDo(Format()) | mr::TextIO::write("-");
  });
}
