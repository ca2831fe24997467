#include <millrace/connectors/text/record_inbox.hpp>

#include <algorithm>
#include <tuple>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kMaxInMemory = size_t{24} << 20;
constexpr size_t kReadBackSize = size_t{1} << 20;

}  // namespace

struct RecordInbox::Entry {
  Ticket ticket;
  Window window;
  size_t shard;
  bool is_early;
  const PerLane* lane;
  size_t begin;
  size_t end;

  auto place() const { return std::tie(window, ticket, shard, is_early); }
};

/// Entries point into the bytes that were spilled, followed by those in memory.
struct alignas(64) RecordInbox::PerLane {
  size_t size() const { return spilled + bytes.size(); }

  /// A step ends when the inbox is full, but a task cannot: one element may fan out into any amount.
  void spill_if_full() {
    if (bytes.size() < kMaxInMemory) return;
    if (spilled == 0) spill = make_scratch_file();
    spill.writer->write(bytes.view());
    spilled += bytes.size();
    bytes.clear();
  }

  /// The start of the range, or all of it if it is in memory.
  std::string_view read(size_t begin, size_t end, std::string& buffer) const {
    if (begin >= spilled) return bytes.view().substr(begin - spilled, end - begin);
    buffer.resize(std::min({end, spilled, begin + kReadBackSize}) - begin);
    if (spill.reader->read_at(begin, buffer) < buffer.size()) throw IoError("a temporary file was truncated");
    return buffer;
  }

  void clear() {
    bytes.clear();
    spill = {};
    spilled = 0;
  }

  Encoder bytes;
  ScratchFile spill;
  size_t spilled = 0;
  std::vector<Entry> entries;
};

class RecordInbox::Inlet final : public Operator {
 public:
  Inlet(NodeContext& context, RecordInbox& inbox, const RecordFormat& format)
      : Operator(context),
        format_(format),
        options_(inbox.options_),
        lane_(inbox.lanes_[context.lane().index]),
        next_shard_(context.lane().index % options_.shards) {}

 private:
  using Filed = std::pair<Window, bool>;

  void process(const Batch& batch) override {
    const size_t held = lane_.size() + lane_.entries.size() * sizeof(Entry);
    const bool is_uniform = options_.filing == Filing::none || (batch.windows.is_uniform() && batch.panes.is_uniform());
    for (size_t begin = 0, end = 0; begin < batch.size; begin = end) {
      const Filed filed = file(batch, begin);
      end = is_uniform ? batch.size : begin + 1;
      while (end < batch.size && file(batch, end) == filed) ++end;
      if (options_.expiring && !admit(batch, begin, end)) continue;
      deal(batch, begin, end, filed);
    }
    // A file gains little from long steps, so its bytes count several times, which keeps a plain copy small.
    constexpr size_t kWeight = 4;
    context().add_backlog(kWeight * (lane_.size() + lane_.entries.size() * sizeof(Entry) - held));
  }

  /// A row's window, and whether it is from an early pane.
  Filed file(const Batch& batch, size_t row) const {
    const PaneInfo::Timing timing = batch.panes[row].timing;
    if (options_.filing == Filing::by_window) return {batch.windows[row], timing == PaneInfo::Timing::early};
    const bool has_own = options_.filing == Filing::grouped_by_window && timing != PaneInfo::Timing::unknown;
    return {has_own ? batch.windows[row] : Window::global(), false};
  }

  bool admit(const Batch& batch, size_t begin, size_t end) {
    const Window& window = batch.windows[begin];
    if (window.is_global() && batch.panes[begin].timing == PaneInfo::Timing::unknown) {
      throw Error("no file of endless input would ever be complete: a trigger acts at a grouping, and there is none");
    }
    if (context().watermark() <= options_.expiring->expiry(window)) return true;  // NOLINT(*-unchecked-optional-access)
    for (size_t row = begin; row < end; ++row) {
      context().reject_late(batch, row, "the files of its window " + to_string(window) + " are complete");
    }
    return false;
  }

  /// Gives the shards a slice each, in turn.
  void deal(const Batch& batch, size_t begin, size_t end, const Filed& filed) {
    for (size_t slices = std::min(options_.shards, end - begin); slices > 0; --slices) {
      const size_t slice_end = begin + (end - begin) / slices;
      Entry entry{context().lane().ticket, filed.first, next_shard_, filed.second, &lane_, lane_.size(), 0};
      format_.append(batch, std::exchange(begin, slice_end), slice_end, lane_.bytes);
      if (lane_.entries.empty() || lane_.entries.back().place() != entry.place()) lane_.entries.push_back(entry);
      lane_.entries.back().end = lane_.size();
      lane_.spill_if_full();
      next_shard_ = (next_shard_ + 1) % options_.shards;
    }
  }

  const RecordFormat& format_;
  const Options& options_;
  PerLane& lane_;
  size_t next_shard_;
};

RecordInbox::RecordInbox(RecordFormat format, Options options, size_t lanes)
    : format_(std::move(format)), options_(std::move(options)), lanes_(lanes) {}

RecordInbox::~RecordInbox() = default;

std::unique_ptr<Operator> RecordInbox::make_inlet(NodeContext& context) { return make_inlet(context, format_); }

std::unique_ptr<Operator> RecordInbox::make_inlet(NodeContext& context, const RecordFormat& format) {
  return std::make_unique<Inlet>(context, *this, format);
}

void RecordInbox::take(FunctionRef<void(const Run&)> visit) {
  std::vector<Entry> entries;
  for (PerLane& lane : lanes_) {
    entries.insert(entries.end(), lane.entries.begin(), lane.entries.end());
    lane.entries.clear();
  }
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.window, a.ticket) < std::tie(b.window, b.ticket);
  });
  std::string buffer;
  for (const Entry& entry : entries) {
    for (size_t at = entry.begin; at < entry.end;) {
      const std::string_view bytes = entry.lane->read(at, entry.end, buffer);
      at += bytes.size();
      visit({entry.window, entry.shard, entry.is_early, bytes, at == entry.end});
    }
  }
  for (PerLane& lane : lanes_) lane.clear();
}

}  // namespace millrace
