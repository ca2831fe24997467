#include <millrace/engine/transforms/output.hpp>

namespace millrace::detail {

void refuse_timestamp(Timestamp timestamp, Timestamp earliest) {
  if (timestamp >= earliest || earliest == Timestamp::min()) {
    throw BadRecord("the timestamp " + std::to_string(timestamp.millis()) + " ms is out of range");
  }
  throw Error("cannot output at " + to_string(timestamp) + ", which is before " + to_string(earliest) +
              ": the element's timestamp less the DoFn's allowed_skew(). To set event time, use WithTimestamps");
}

}  // namespace millrace::detail
