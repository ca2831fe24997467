#pragma once

#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace millrace {

/// A sink's inbox. Lanes format their elements into it in parallel, and the driver takes the bytes in read order.
class RecordInbox {
 public:
  /// Which window an element is filed under. Where it is not its own, it is the global one.
  enum class Filing : uint8_t { none, by_window, grouped_by_window };

  struct Options {
    Filing filing = Filing::none;
    size_t shards = 1;
    /// Set for endless input: elements of a window that has expired under it are late.
    std::optional<WindowingStrategy> expiring;
  };

  /// The next bytes of one window and shard. Unless it ends a record, the run that follows goes on with it.
  struct Run {
    Window window;
    size_t shard;
    bool is_early;
    std::string_view bytes;
    bool ends_record;
  };

  RecordInbox(RecordFormat format, Options options, size_t lanes);
  ~RecordInbox();

  std::unique_ptr<Operator> make_inlet(NodeContext& context);
  /// With a format of the lane's own, which outlives the inlet.
  std::unique_ptr<Operator> make_inlet(NodeContext& context, const RecordFormat& format);
  /// Empties the inbox: earlier windows first, and within each in read order.
  void take(FunctionRef<void(const Run&)> visit);

  const std::string& header() const { return format_.header; }

 private:
  class Inlet;
  struct Entry;
  struct PerLane;

  RecordFormat format_;
  Options options_;
  std::vector<PerLane> lanes_;
};

}  // namespace millrace
