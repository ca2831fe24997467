#include <millrace/engine/sql/bind/window_call.hpp>
#include <millrace/engine/sql/data/micros.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

namespace millrace::sql::bind {

namespace {

Duration length_of(const ExprPtr& interval, std::string_view what) {
  const Duration length = duration_of(interval, what);
  if (length <= Duration(0)) throw GraphError(fmt::format("{} must be more than zero", what));
  return length;
}

WindowFn function_of(const WindowCall& call) {
  constexpr int64_t kMostOverlapping = 1'000'000;
  const Exprs& args = call.args;
  if (call.name == "SESSION") {
    if (args.size() != 2) throw GraphError("SESSION takes a time and a gap");
    return Sessions::with_gap(length_of(args[1], "a session's gap"));
  }
  const bool slides = call.name == "HOP";
  const size_t needed = slides ? 3 : 2;
  if (args.size() != needed && args.size() != needed + 1) {
    throw GraphError(
        fmt::format("{} takes a time, {}a size and perhaps an offset", call.name, slides ? "a slide, " : ""));
  }
  const Duration size = length_of(args[needed - 1], "a window's size");
  const Duration period = slides ? length_of(args[1], "a window's slide") : size;
  if (size / period > kMostOverlapping) {
    throw GraphError(fmt::format("a window's size is at most {} times its slide", kMostOverlapping));
  }
  Duration offset = args.size() > needed ? duration_of(args.back(), "a window's offset") % period : Duration(0);
  if (offset < Duration(0)) offset += period;
  if (slides) return SlidingWindows::of(size).every(period).with_offset(offset);
  return FixedWindows::of(size).with_offset(offset);
}

}  // namespace

Duration duration_of(const ExprPtr& interval, std::string_view what) {
  if (interval->type.id() == TypeId::month_interval) {
    throw GraphError(fmt::format("{} cannot be in months or years, whose length varies", what));
  }
  const Cell& value = interval->value.cell();
  if (interval->type.id() != TypeId::interval || value.is_null()) {
    throw GraphError(fmt::format("{} must be an interval, such as INTERVAL '5' MINUTE", what));
  }
  if (value.integer() % kMicrosPerMilli != 0) throw GraphError(fmt::format("{} must be whole milliseconds", what));
  return Duration(value.integer() / kMicrosPerMilli);
}

ExprPtr last_instant(const Attribute& end) {
  return call("-", {reference(end), constant(TypeId::interval, Cell::of_integer(kMicrosPerMilli))});
}

WindowSpec WindowCall::spec(const Attributes& input, Projection& projection) const {
  WindowFn fn;
  try {
    fn = function_of(*this);
  } catch (const std::invalid_argument& error) {
    throw GraphError(error.what());
  }
  const Type& type = args[0]->type;
  if (type.id() != TypeId::timestamp && type.id() != TypeId::date) {
    const char* const how =
        type.id() == TypeId::varchar ? "CAST(... AS TIMESTAMP)" : "TIMESTAMP_SECONDS(...) or TIMESTAMP_MILLIS(...)";
    throw GraphError(
        fmt::format("{} needs a TIMESTAMP, and its time is {}; convert it with {}", name, to_string(type), how));
  }
  return {fn, projection.column_for(cast(args[0], TypeId::timestamp), input),
          Attribute::make("window_start", TypeId::timestamp), Attribute::make("window_end", TypeId::timestamp)};
}

}  // namespace millrace::sql::bind
