#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/data/micros.hpp>
#include <millrace/engine/sql/exec/windows.hpp>

#include <fmt/core.h>

namespace millrace::sql {

namespace {

/// The records that an Extender takes and gives: `kept` cells stay in front, and a weight stays last.
struct Shape {
  size_t input_width = 0;
  size_t kept = 0;
  size_t added = 0;
  bool has_weight = false;
};

/// Gives each record any number of times, with more cells.
class Extender : public Operator {
 public:
  Extender(NodeContext& context, const Shape& shape) : Operator(context), shape_(shape), out_(context.output()) {}

 protected:
  /// Calls add() for each of its results. It may throw only before the first.
  virtual void extend(const Batch& batch, size_t row, const Cell* record) = 0;

  /// The added cells of one more result.
  Cell* add(const Cell* record) {
    Cell* const added = std::copy_n(record, shape_.kept, add_record(out_));
    if (shape_.has_weight) added[shape_.added] = record[shape_.input_width - 1];
    return added;
  }
  void add(const Cell* record, const Window& window) {
    Cell* const bounds = add(record);
    bounds[0] = Cell::of_integer(window.start.millis() * kMicrosPerMilli);
    bounds[1] = Cell::of_integer(window.end.millis() * kMicrosPerMilli);
  }

  const Shape shape_;

 private:
  void process(const Batch& batch) final {
    const Records records(batch, shape_.input_width);
    out_.begin(batch);
    for (size_t row = 0; row < batch.size; ++row) {
      try {
        extend(batch, row, records[row]);
      } catch (const BadRecord&) {
        context().recover(batch, row);
      }
      out_.end_row();
    }
    out_.flush();
  }

  Outlet& out_;
};

class WindowExpander final : public Extender {
 public:
  WindowExpander(NodeContext& context, const Shape& shape, const WindowSpec& window, size_t time)
      : Extender(context, shape), window_(window), time_(time) {}

 private:
  void extend(const Batch& /*batch*/, size_t /*row*/, const Cell* record) override {
    windows_.clear();
    window_.fn.assign(timestamp_of(record[time_], window_.time), windows_);
    for (const Window& window : windows_) add(record, window);
  }

  WindowSpec window_;
  size_t time_;
  std::vector<Window> windows_;
};

class WindowBounds final : public Extender {
 public:
  using Extender::Extender;

 private:
  void extend(const Batch& batch, size_t row, const Cell* record) override { add(record, batch.windows[row]); }
};

/// Its input has the collection after the cells that it keeps.
class Unnester final : public Extender {
 public:
  Unnester(NodeContext& context, const Shape& shape, const Unnest& unnest)
      : Extender(context, shape),
        is_map_(unnest.collection->type.id() == TypeId::map),
        spreads_rows_(!is_map_ &&
                      (unnest.columns.size() != 1 || unnest.columns[0].type != unnest.collection->type.item_type(0))),
        is_numbered_(unnest.ordinality.has_value()),
        is_outer_(unnest.is_outer) {}

 private:
  void extend(const Batch& /*batch*/, size_t /*row*/, const Cell* record) override {
    const Cell& collection = record[shape_.kept];
    const std::span<const Cell> items = collection.is_null() ? std::span<const Cell>() : collection.items();
    if (items.empty() && is_outer_) std::fill_n(add(record), shape_.added, Cell::null());
    const size_t count = shape_.added - (is_numbered_ ? 1 : 0);
    for (size_t i = 0, number = 1; i < items.size(); i += is_map_ ? 2 : 1, ++number) {
      Cell* const added = add(record);
      if (spreads_rows_ && items[i].is_null()) {
        std::fill_n(added, count, Cell::null());
      } else {
        std::copy_n(spreads_rows_ ? items[i].items().data() : &items[i], count, added);
      }
      if (is_numbered_) added[count] = Cell::of_integer(static_cast<int64_t>(number));
    }
  }

  bool is_map_;
  bool spreads_rows_;
  bool is_numbered_;
  bool is_outer_;
};

template <class Op, class... Args>
AnyCollection extend_records(const std::string& name, const AnyCollection& input, const Columns& output, WindowUse use,
                             const Args&... args) {
  const auto make = [args...](NodeContext& context) { return std::make_unique<Op>(context, args...); };
  return step(name, {input}, [&] { return input.then(record_type(output), {.make_operator = make, .windows = use}); });
}

}  // namespace

Duration lag_for_windows(const WindowSpec& window, const Traits& input) {
  if (const std::optional<Duration> lag = input.lag_of(window.time.id)) return *lag;
  if (input.trusts_any_time) return Duration(0);
  throw GraphError(
      fmt::format("windows by \"{0}\" would never close, since no watermark holds for it here. If its table has none, "
                  "say how far out of order the rows may be, with --maxDelay=5s or in the table's definition: "
                  "WATERMARK FOR {0} AS {0} - INTERVAL '5' SECOND. If it has one, the column no longer follows it: a "
                  "join's ON must limit each side's time by the other's, and of a session only the end follows it",
                  printable(window.time.name)));
}

void add_window_times(const WindowSpec& window, Duration lag, Traits& traits) {
  traits.times.push_back({window.end.id, lag - Duration(1)});
  if (!window.fn.is_merging()) traits.times.push_back({window.start.id, lag - Duration(1) + window.fn.size()});
}

Flow expand_windows(const Flow& input, const WindowSpec& window) {
  Flow output = input;
  output.columns.insert(output.columns.end(), {window.start, window.end});
  const Shape shape{input.width(), input.columns.size(), 2, input.traits.is_updating};
  output.records = extend_records<WindowExpander>("Windows", input.records, output.cells(), WindowUse::ignores, shape,
                                                  window, position_of(input.columns, window.time.id));
  return output;
}

AnyCollection leave_windows(const AnyCollection& input, const Columns& cells) {
  Columns output = cells;
  output.insert(output.end(), {{"window_start", TypeId::timestamp}, {"window_end", TypeId::timestamp}});
  const Shape shape{width_of(cells), cells.size(), 2};
  return rewindow(extend_records<WindowBounds>("Bounds", input, output, WindowUse::needs, shape), GlobalWindows());
}

AnyCollection lower_unnest(const Rel& rel, const Flow& input) {
  const Unnest& unnest = *rel.as<Unnest>();
  Project project = passing_on(input.columns);
  project.columns.push_back(Attribute::make("collection", unnest.collection->type));
  project.values.push_back(unnest.collection);
  const Flow source = calculate(input, nullptr, project);
  const bool has_weight = input.traits.is_updating;
  const Shape shape{source.width(), input.columns.size(), rel.columns.size() - input.columns.size(), has_weight};
  return extend_records<Unnester>("Items", source.records, Flow::cells_of(rel.columns, has_weight), WindowUse::ignores,
                                  shape, unnest);
}

}  // namespace millrace::sql
