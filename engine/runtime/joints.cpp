#include <millrace/engine/runtime/joints.hpp>

#include <algorithm>

namespace millrace {

namespace {

class FanOut final : public Receiver {
 public:
  explicit FanOut(std::vector<Receiver*> consumers) : consumers_(std::move(consumers)) {}

  void push(const Batch& batch) override {
    for (Receiver* consumer : consumers_) consumer->push(batch);
  }

 private:
  std::vector<Receiver*> consumers_;
};

class CoderCheck final : public Receiver {
 public:
  CoderCheck(const ElementType& type, Receiver& next) : type_(type), next_(next), column_(type.make_column()) {}

  void push(const Batch& batch) override {
    bytes_.clear();
    arena_.clear();
    for (size_t row = 0; row < batch.size; ++row) type_.encode(batch, row, bytes_);
    Batch decoded = batch;
    decoded.slots = column_->reserve(batch.size);
    Decoder in(bytes_.view());
    for (size_t row = 0; row < batch.size; ++row) column_->decode(row, in, arena_);
    if (in.remaining() != 0) Decoder::fail("the coder read fewer bytes than it wrote");
    next_.push(decoded);
  }

 private:
  const ElementType& type_;
  Receiver& next_;
  std::unique_ptr<Column> column_;
  StringArena arena_;
  Encoder bytes_;
};

class WindowAssigner final : public Receiver {
 public:
  WindowAssigner(NodeContext& context, WindowFn window_fn, const ElementType& type, Receiver& next)
      : context_(context), window_fn_(std::move(window_fn)), copies_(type, kBatchSize, next) {}

  void push(const Batch& batch) override {
    try {
      if (window_fn_.assigns_one_window()) {
        assign_one(batch);
      } else {
        assign_several(batch);
      }
    } catch (...) {
      context_.fail();
    }
  }

 private:
  static constexpr size_t kBatchSize = 1024;

  static bool holds(const Window& window, Timestamp time) {
    return static_cast<uint64_t>((time - window.start).count()) <
           static_cast<uint64_t>((window.end - window.start).count());
  }

  bool all_in_last_window(const Batch& batch) const {
    return all_between({&batch.timestamps[0], batch.size}, last_.start, last_.max_timestamp());
  }

  void assign_one(const Batch& batch) {
    const bool reusable = window_fn_.is_partitioning();
    if (!reusable || !holds(last_, batch.timestamps[0])) last_ = window_fn_.assign_one(batch.timestamps[0]);
    Batch assigned = batch;
    assigned.windows = last_;
    if (!batch.timestamps.is_uniform() && !(reusable && all_in_last_window(batch))) {
      windows_.resize(batch.size);
      if (!reusable) window_fn_.assign_sessions(&batch.timestamps[0], batch.size, windows_.data());
      for (size_t row = 0; reusable && row < batch.size; ++row) {
        if (!holds(last_, batch.timestamps[row])) last_ = window_fn_.assign_one(batch.timestamps[row]);
        windows_[row] = last_;
      }
      assigned.windows = MetaColumn<Window>::of(windows_.data());
    }
    copies_.send(assigned);
  }

  void assign_several(const Batch& batch) {
    windows_.clear();
    for (size_t row = 0; row < batch.size; ++row) {
      window_fn_.assign(batch.timestamps[row], windows_);
      rows_.resize(windows_.size(), static_cast<uint32_t>(row));
      if (windows_.size() < kBatchSize && row + 1 < batch.size) continue;
      Batch assigned = copies_.select(batch, Selection::of(rows_));
      assigned.windows = MetaColumn<Window>::of(windows_.data());
      copies_.send(assigned);
      windows_.clear();
      rows_.clear();
    }
  }

  NodeContext& context_;
  WindowFn window_fn_;
  Outlet copies_;
  Window last_{Timestamp(), Timestamp()};
  std::vector<Window> windows_;
  std::vector<uint32_t> rows_;
};

}  // namespace

bool all_between(std::span<const Timestamp> times, Timestamp first, Timestamp last) {
  // One of the two differences has its sign bit set for a time outside. Every processor has vectors for that.
  using Pair = uint64_t __attribute__((vector_size(2 * sizeof(uint64_t))));
  const auto low = static_cast<uint64_t>(first.millis());
  const auto high = static_cast<uint64_t>(last.millis());
  Pair signs{};
#pragma GCC unroll 4
  for (size_t pair = 0; pair < times.size() / 2; ++pair) {
    Pair two;
    std::memcpy(&two, &times[2 * pair], sizeof two);
    signs |= (two - low) | (high - two);
  }
  return ((signs[0] | signs[1]) >> 63) == 0 && (times.empty() || (times.back() >= first && times.back() <= last));
}

std::unique_ptr<Receiver> make_fan_out(std::vector<Receiver*> consumers) {
  return std::make_unique<FanOut>(std::move(consumers));
}

std::unique_ptr<Receiver> make_coder_check(const ElementType& type, Receiver& next) {
  return std::make_unique<CoderCheck>(type, next);
}

std::unique_ptr<Receiver> make_window_assigner(NodeContext& context, WindowFn window_fn, const ElementType& type,
                                               Receiver& next) {
  return std::make_unique<WindowAssigner>(context, std::move(window_fn), type, next);
}

}  // namespace millrace
