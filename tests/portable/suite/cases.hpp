#pragma once

#include <millrace/engine/millrace.hpp>
#include <millrace/engine/testing/testing.hpp>

#include <fmt/format.h>

#include <optional>

namespace suite {

using Item = mr::KV<std::string, int64_t>;
using Items = mr::PCollection<Item>;
using Lines = mr::PCollection<std::string>;

inline mr::Timestamp second(int64_t count) { return mr::Timestamp::from_millis(count * 1000); }

/// What cases start from. Those of one job share it, since a runner may take only one TestStream.
class Inputs {
 public:
  explicit Inputs(mr::Pipeline& pipeline) : pipeline_(pipeline) {}

  mr::PBegin begin() const { return pipeline_.begin(); }
  /// a=1 at 1 s, b=2 at 2 s, a=4 at 4 s, a=12 at 12 s, b=25 at 25 s and a=26 at 26 s.
  Items finite();
  /// The same, in order, with the watermark moving between them.
  Items scripted();

 private:
  mr::Pipeline& pipeline_;
  std::optional<Items> finite_;
  std::optional<Items> scripted_;
};

struct Case {
  const char* name;
  /// Applies transforms, and assertions on their results.
  void (*apply)(Inputs&);
};

std::vector<Case> finite_cases();
std::vector<Case> scripted_cases();
std::vector<Case> endless_cases();
/// Not in the docs' table: they test what is done for Prism alone.
std::vector<Case> scattered_cases();

/// Such as "a=5 [0, 10)", in seconds.
Lines with_windows(const Items& items);
/// The rows of a query over `items` as the table `items` (k, n, t). It has one column.
Lines query(const Items& items, const std::string& sql);
void expect(const Lines& lines, const std::vector<std::string>& expected,
            std::source_location place = std::source_location::current());

/// Cases that finite and endless input share.
void check_fixed_windows(const Items& items);
void check_sliding_windows(const Items& items);
void check_sessions(const Items& items);
void check_custom_windows(const Items& items);
void check_earliest_timestamps(const Items& items);
void check_state_and_timers(const Items& items);
void check_finite_side_input(const Items& items);
void check_windowed_side_input(const Items& items);

}  // namespace suite
