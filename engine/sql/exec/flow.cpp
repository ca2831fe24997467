#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/sql/data/micros.hpp>
#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/window_into.hpp>
#include <millrace/engine/transforms/with_timestamps.hpp>

namespace millrace::sql {

namespace {

struct Stamping {
  Attribute column;
  size_t position;
  size_t width;
  Duration lag;
};

class StampFunction final : public detail::RowFunction {
 public:
  explicit StampFunction(const Stamping& stamping) : stamping_(stamping) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& /*outlet*/) override {
    const Vector times = Records(input, stamping_.width).column(stamping_.position);
    const int64_t lag = stamping_.lag.count();
    auto* result = static_cast<Timestamp*>(slots);
    for (detail::Cursor at(row); at.row < end; ++at.row, ++result) {
      *result = Timestamp::from_millis(timestamp_of(times[at.row], stamping_.column).millis() + lag);
    }
  }

 private:
  const Stamping& stamping_;
};

detail::RowFunctionMaker stamp_function(const Flow& input, const Attribute& time, Duration lag) {
  return detail::row_function_of<StampFunction>(
      std::make_shared<Stamping>(Stamping{time, position_of(input.columns, time.id), input.width(), lag}));
}

class HoldBack final : public Stage {
 public:
  explicit HoldBack(Duration lag) : lag_(lag) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return detail::pass_through(WindowUse::ignores).make_operator(context);
  }
  void run(Step& step) override {
    hold_ = step.watermark() == Timestamp::max() ? Timestamp::max() : step.watermark() - lag_;
  }
  Timestamp hold() const override { return hold_; }
  void report_status(StageStatus& status) const override {
    status.hold_reason = "keeps it " + duration_text(lag_) + " behind, since its rows' times may be that much earlier";
  }
  void save(Step& /*step*/, SavedState& /*state*/) override {}

 private:
  Duration lag_;
  Timestamp hold_ = Timestamp::min();
};

[[noreturn]] void refuse_null_time(const Attribute& column) {
  throw BadRecord("its time \"" + printable(column.name) + "\" is NULL, so it has no place in event time");
}

}  // namespace

Columns Flow::cells_of(const Attributes& columns, bool is_updating) {
  Columns cells(columns.begin(), columns.end());
  if (is_updating) cells.push_back({"weight", TypeId::bigint});
  return cells;
}

AnyCollection step(const std::string& name, const std::vector<AnyCollection>& inputs,
                   FunctionRef<AnyCollection()> expand) {
  GraphBuilder::Scope scope(detail::common_builder(inputs), name, false);
  const AnyCollection output = expand();
  scope.finish(detail::ids_of(inputs), {output.id()});
  return output;
}

AnyCollection unite(const std::vector<Flow>& inputs, const Attributes& columns) {
  const bool is_updating =
      std::any_of(inputs.begin(), inputs.end(), [](const Flow& input) { return input.traits.is_updating; });
  std::vector<AnyCollection> parts;
  for (const Flow& input : inputs) {
    Project project = passing_on(input.columns);
    if (is_updating && !input.traits.is_updating) {
      project.columns.push_back(Attribute::make("weight", TypeId::bigint));
      project.values.push_back(bigint_constant(1));
    }
    parts.push_back(calculate(input, nullptr, project).records);
  }
  const AnyCollection output = step("Flatten", parts, [&] { return detail::flatten(parts); });
  output.node().type = record_type(Flow::cells_of(columns, is_updating));
  return output;
}

Timestamp timestamp_of(const Cell& cell, const Attribute& column) {
  if (cell.is_null()) refuse_null_time(column);
  return Timestamp::from_millis(floor_div(cell.integer(), kMicrosPerMilli));
}

AnyCollection set_watermark(const Flow& input, const Attribute& time, Duration max_delay) {
  return step("EventTime", {input.records}, [&] {
    return detail::with_timestamps(input.records, stamp_function(input, time, Duration(0)), max_delay);
  });
}

AnyCollection stamp(const Flow& input, const Attribute& time, Duration lag) {
  return step("Stamp", {input.records}, [&] {
    const AnyCollection output = input.records.then(
        input.records.node().type, detail::timestamp_rows(stamp_function(input, time, lag), std::nullopt), time.name);
    output.node().has_event_time = true;
    return output;
  });
}

AnyCollection hold_back(const AnyCollection& input, Duration lag) {
  if (lag <= Duration(0) || input.is_bounded()) return input;
  const auto make = [lag](const StageContext& /*context*/) { return std::make_unique<HoldBack>(lag); };
  return step("HoldBack", {input}, [&] {
    return input.then(input.node().type, {.make_stage = make, .windows = WindowUse::ignores, .passes_windows_on = true},
                      duration_text(lag));
  });
}

AnyCollection rewindow(const AnyCollection& input, const WindowFn& fn) {
  const AnyCollection output = input | WindowInto(fn);
  // A PCollection's trigger has had its effect, and SQL's own operators in the global window know none.
  if (fn.kind() == WindowFn::Kind::global) output.node().windowing = {};
  return output;
}

}  // namespace millrace::sql
