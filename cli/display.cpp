#include "display.hpp"

#include <millrace/engine/files/local.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/sink.hpp>
#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/order/order_codec.hpp>

#include "grid.hpp"

#include <unistd.h>

#include <map>

namespace millrace::cli {

namespace {

void print(Screen& screen, const std::string& text) {
  if (!text.empty()) screen.above([&] { standard_output()->write(text); });
}

sql::Change change_of(const Cell* record, size_t columns) { return static_cast<sql::Change>(record[columns].low); }

class GrowingTable final : public Display {
 public:
  GrowingTable(const sql::Result& result, Screen& screen)
      : screen_(screen), grid_(shown_columns(result)), width_(result.width()), has_op_(result.is_updating) {}

  void add(const Batch& batch) override {
    const std::lock_guard lock(mutex_);
    std::vector<Cell> cells(width_);
    StringArena arena;
    for (size_t row = 0; row < batch.size; ++row) {
      const Cell* const record = sql::Records(batch, width_)[row];
      if (has_op_) {
        cells[0] = Cell::of_text(arena.store(sql::kChangeNames[static_cast<size_t>(change_of(record, width_ - 1))]));
        std::copy_n(record, width_ - 1, cells.begin() + 1);
      }
      waiting_.push_back(grid_.take(has_op_ ? cells.data() : record));
    }
    if (waiting_.size() >= kRowsMeasured) flush();
  }

  void refresh() override {
    const std::lock_guard lock(mutex_);
    if (!waiting_.empty()) flush();
  }

  void finish() override {
    flush();
    print(screen_, count_line(printed_) + '\n');
  }

 private:
  /// Rows wait for a moment, so that the columns are as wide as this many need. A later row may still widen them.
  static constexpr size_t kRowsMeasured = 10'000;

  static sql::Columns shown_columns(const sql::Result& result) {
    sql::Columns columns = result.columns;
    if (result.is_updating) columns.insert(columns.begin(), {"op", sql::TypeId::varchar});
    return columns;
  }

  void flush() {
    std::string text = printed_ == 0 ? grid_.header() + '\n' + grid_.rule() + '\n' : "";
    for (const Grid::Row& row : waiting_) text += grid_.line(row) + '\n';
    printed_ += waiting_.size();
    waiting_.clear();
    print(screen_, text);
  }

  Screen& screen_;
  std::mutex mutex_;
  Grid grid_;
  size_t width_;
  bool has_op_;
  std::vector<Grid::Row> waiting_;
  size_t printed_ = 0;
};

class LiveTable final : public Display {
 public:
  LiveTable(const sql::Result& result, Screen& screen) : screen_(screen), columns_(result.columns), codec_(columns_) {
    std::vector<sql::ordering::KeyPart> parts;
    parts.reserve(result.order.size() + columns_.size());
    for (const sql::ResultOrder& by : result.order)
      parts.push_back({by.position, columns_[by.position].type, by.is_descending, by.nulls_first});
    for (size_t at = 0; at < columns_.size(); ++at) parts.push_back({at, columns_[at].type});
    order_ = sql::ordering::OrderCodec(std::move(parts));
  }

  void add(const Batch& batch) override {
    const std::lock_guard lock(mutex_);
    saved_.reset();
    for (size_t row = 0; row < batch.size; ++row) {
      const Cell* const record = sql::Records(batch, columns_.size() + 1)[row];
      sql::retracts(change_of(record, columns_.size())) ? remove(record) : insert(record);
    }
  }

  void refresh() override {
    const Screen::Size size = Screen::size(STDOUT_FILENO);
    Grid grid(columns_);
    std::vector<Grid::Row> rows;
    std::vector<Cell> record(columns_.size());
    StringArena arena;
    std::unique_lock lock(mutex_);
    const size_t count = rows_.size();
    for (auto row = rows_.begin(); row != rows_.end() && rows.size() + kOtherLines < size.rows; ++row) {
      Decoder in(row->second);
      codec_.decode(in, record.data(), arena, sql::Text::copied);
      rows.push_back(grid.take(record.data()));
    }
    lock.unlock();
    grid.squeeze(size.columns);
    std::vector<std::string> lines{grid.header(), grid.rule()};
    for (const Grid::Row& row : rows) lines.push_back(grid.line(row));
    lines.push_back(count_line(count, count - rows.size()));
    screen_.draw(STDOUT_FILENO, lines);
  }

  // One segment of records.
  void save(SavedState& state) override {
    const std::lock_guard lock(mutex_);
    if (rows_.empty()) return;
    if (!saved_) {
      Encoder bytes;
      for (const auto& [key, cells] : rows_) bytes.raw(cells);
      saved_ = std::make_shared<const Segment>(std::move(bytes));
    }
    state.segments.push_back(saved_);
  }

  void restore(const SavedState& state) override {
    if (state.segments.empty()) return;
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<const Encoder> bytes = state.segments[0]->read();
    std::vector<Cell> record(columns_.size());
    StringArena arena;
    for (Decoder in(bytes->view()); in.remaining() > 0; arena.clear()) {
      codec_.decode(in, record.data(), arena, sql::Text::borrowed);
      insert(record.data());
    }
  }

 private:
  /// The header, the rule, the count, and the line that the cursor is on.
  static constexpr size_t kOtherLines = 4;

  std::string_view key_of(const Cell* record) {
    bytes_.clear();
    order_.encode(record, bytes_);
    return bytes_.view();
  }
  void insert(const Cell* record) {
    std::string key(key_of(record));
    bytes_.clear();
    codec_.encode(record, bytes_);
    rows_.emplace(std::move(key), bytes_.view());
  }
  void remove(const Cell* record) {
    if (const auto found = rows_.find(key_of(record)); found != rows_.end()) rows_.erase(found);
  }

  Screen& screen_;
  sql::Columns columns_;
  sql::RecordCodec codec_;
  sql::ordering::OrderCodec order_;
  std::mutex mutex_;
  std::multimap<std::string, std::string, std::less<>> rows_;
  SegmentPtr saved_;
  Encoder bytes_;
};

class PlainLines final : public Display {
 public:
  explicit PlainLines(Screen& screen) : screen_(screen) {}

  void add(const Batch& batch) override {
    std::string text;
    for (size_t row = 0; row < batch.size; ++row) text += show(batch.values<Cell>()[row].text()).text + '\n';
    print(screen_, text);
  }

 private:
  Screen& screen_;
};

class DisplayStage final : public Stage {
 public:
  DisplayStage(const StageContext& context, std::shared_ptr<Display> display)
      : context_(context), inbox_(context, kRowWeight), display_(std::move(display)) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }
  void run(Step& /*step*/) override {
    for (inbox_.collect(); !inbox_.empty(); inbox_.pop_front()) {
      if (context_.job().is_stopping()) throw Unwind();
      display_->add(inbox_[0].elements.batch());
    }
  }
  void save(Step& /*step*/, SavedState& state) override { display_->save(state); }
  void restore(Step& /*step*/, const SavedState& state) override { display_->restore(state); }
  StateSignature signature() const override { return context_.input_signature(); }

 private:
  /// A terminal is slow.
  static constexpr size_t kRowWeight = 1024;

  const StageContext& context_;
  OrderedInbox inbox_;
  std::shared_ptr<Display> display_;
};

struct Show {
  std::shared_ptr<Display> display;

  void expand(const AnyCollection& input) const {
    define_sink(input, "",
                [to = display](const StageContext& context) { return std::make_unique<DisplayStage>(context, to); });
  }
};

}  // namespace

std::shared_ptr<Display> growing_table(const sql::Result& result, Screen& screen) {
  return std::make_shared<GrowingTable>(result, screen);
}
std::shared_ptr<Display> live_table(const sql::Result& result, Screen& screen) {
  return std::make_shared<LiveTable>(result, screen);
}
std::shared_ptr<Display> plain_lines(Screen& screen) { return std::make_shared<PlainLines>(screen); }

void send_to(const sql::Result& result, const std::shared_ptr<Display>& display) { result.records | Show{display}; }

}  // namespace millrace::cli
