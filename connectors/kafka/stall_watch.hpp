#pragma once

#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/cursors.hpp>

namespace millrace::kafka {

/// Says in the log which partition keeps the watermark from moving, once for each stall. Call it after each survey.
class StallWatch {
 public:
  /// For one that stands still while others are ahead.
  void look_for_laggard(const Cursors& cursors, bool brokers_answer, const Client& client);
  /// For a worker's share of the partitions. It cannot tell how far the others have got, so it cannot leave its idle
  /// ones out.
  void look_for_quiet_share(const Cursors& cursors, const Client& client);

 private:
  struct Stall {
    SplitId id = kNoSplit;
    int64_t position = 0;
    SteadyTime since;
    bool is_reported = false;
  };

  Stall stall_;
  bool has_reported_quiet_ = false;
};

}  // namespace millrace::kafka
