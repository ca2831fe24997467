#include <millrace/engine/sql/exec/windows.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/plan/traits.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

/// Of a time column, perhaps moved by a constant interval.
std::optional<Duration> lag_of(const Expr& value, const Traits& input) {
  if (value.is_column()) return input.lag_of(value.column.id);
  if (value.type != TypeId::timestamp || value.args.size() != 2 || !(value.is_call("+") || value.is_call("-"))) {
    return std::nullopt;
  }
  const Expr& shift = *value.args[1];
  const std::optional<Duration> lag = lag_of(*value.args[0], input);
  if (!lag || !shift.is_constant() || shift.type != TypeId::interval || shift.value.cell().is_null())
    return std::nullopt;
  const std::chrono::microseconds span(shift.value.cell().integer());
  return *lag + std::chrono::ceil<Duration>(value.is_call("+") ? -span : span);
}

void check_repeatable(const Expr& expr, const Traits& input) {
  if (!input.is_updating || is_deterministic(expr)) return;
  throw GraphError(to_string(expr) +
                   " changes from call to call, so the rows of an updating result could not be taken back; compute it "
                   "before the grouping or join");
}

class Deriver {
 public:
  Deriver(const Rel& rel, std::span<const Traits> inputs) : rel_(rel), inputs_(inputs) {}

  Traits operator()(const Scan& scan) const {
    const TableFacts facts = scan.table->facts();
    return {.is_endless = facts.is_endless, .is_windowed = facts.is_windowed, .trusts_any_time = facts.has_watermark};
  }

  Traits operator()(const Values& /*values*/) const { return {}; }

  Traits operator()(const Filter& filter) const {
    check_repeatable(*filter.condition, inputs_[0]);
    return passed_on();
  }

  Traits operator()(const Project& project) const {
    const Traits& input = inputs_[0];
    Traits traits = passed_on();
    traits.times.clear();
    traits.clocks.clear();
    for (size_t i = 0; i < project.values.size(); ++i) {
      const Expr& value = *project.values[i];
      check_repeatable(value, input);
      if (const auto lag = lag_of(value, input)) traits.times.push_back({project.columns[i].id, *lag});
      if (value.is_call("PROCTIME") || (value.is_column() && input.is_clock(value.column.id))) {
        traits.clocks.push_back(project.columns[i].id);
      }
    }
    for (size_t i = 0; traits.key && i < traits.key->size(); ++i) {
      const auto kept = std::find_if(project.values.begin(), project.values.end(), [&](const ExprPtr& value) {
        return value->is_column() && value->column.id == (*traits.key)[i];
      });
      if (kept == project.values.end()) {
        traits.key.reset();
      } else {
        (*traits.key)[i] = project.columns[kept - project.values.begin()].id;
      }
    }
    return traits;
  }

  Traits operator()(const Watermark& watermark) const {
    Traits traits = passed_on();
    if (!traits.is_endless) return traits;
    if (traits.is_updating) throw GraphError("a result that updates its rows cannot have a watermark");
    traits.trusts_any_time = false;
    traits.times = {{watermark.time.id, Duration(0)}};
    return traits;
  }

  Traits operator()(const Windows& windows) const {
    Traits traits = passed_on();
    if (traits.key) traits.key->push_back(windows.window.end.id);
    if (!traits.is_endless || traits.is_updating || traits.is_clock(windows.window.time.id)) return traits;
    add_window_times(windows.window, lag_for_windows(windows.window, traits), traits);
    return traits;
  }

  Traits operator()(const Unnest& /*unnest*/) const {
    Traits traits = passed_on();
    traits.key.reset();
    return traits;
  }

  Traits operator()(const Lookup& lookup) const {
    if (inputs_[0].is_updating) {
      throw GraphError(lookup.scan.table->description() +
                       " may change between lookups, so the rows of an updating result could not be taken back; look "
                       "it up before the grouping or join, or leave out FOR SYSTEM_TIME AS OF to read it once");
    }
    Traits traits = passed_on();
    traits.key.reset();
    const Duration lifetime = lookup.scan.table->lookups()->cache_lifetime;
    traits.method = lifetime > Duration(0) ? "cached for " + duration_text(lifetime) : "not cached";
    return traits;
  }

  Traits operator()(const Union& all) const {
    Traits traits{.trusts_any_time = true};
    for (const Traits& input : inputs_) {
      traits.is_endless |= input.is_endless;
      traits.is_updating |= input.is_updating;
      traits.is_windowed |= input.is_windowed;
      traits.trusts_any_time &= input.trusts_any_time || !input.is_endless;
    }
    traits.trusts_any_time &= traits.is_endless;
    for (size_t at = 0; traits.is_endless && !traits.is_updating && at < all.columns.size(); ++at) {
      if (const auto lag = common_lag(at)) traits.times.push_back({all.columns[at].id, *lag});
    }
    return traits;
  }

  Traits operator()(const Aggregate& aggregate) const { return aggregate_traits(aggregate, inputs_[0]); }
  Traits operator()(const Join& /*join*/) const { return join_traits(rel_, inputs_[0], inputs_[1]); }
  Traits operator()(const Over& /*over*/) const { return order_traits(rel_, inputs_[0]); }
  Traits operator()(const TopN& /*top*/) const { return order_traits(rel_, inputs_[0]); }
  Traits operator()(const Sort& sort) const {
    return only_sorts_display(sort, inputs_[0]) ? passed_on() : order_traits(rel_, inputs_[0]);
  }

 private:
  Traits passed_on() const {
    Traits traits = inputs_[0];
    traits.state = StateGrowth::none;
    traits.method.clear();
    return traits;
  }

  std::optional<Duration> common_lag(size_t position) const {
    Duration longest = Duration::min();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].is_endless) continue;
      const std::optional<Duration> lag = inputs_[i].lag_of(rel_.inputs[i]->columns[position].id);
      if (!lag) return std::nullopt;
      longest = std::max(longest, *lag);
    }
    return longest;
  }

  const Rel& rel_;
  std::span<const Traits> inputs_;
};

}  // namespace

std::optional<Duration> Traits::lag_of(ColumnId id) const {
  for (const TimeColumn& time : times) {
    if (time.id == id) return time.lag;
  }
  return std::nullopt;
}

bool Traits::is_clock(ColumnId id) const { return std::find(clocks.begin(), clocks.end(), id) != clocks.end(); }

Traits derive_traits(const Rel& rel, std::span<const Traits> inputs) {
  return std::visit(Deriver(rel, inputs), rel.operation);
}

Traits traits_of(const Rel& rel) {
  std::vector<Traits> inputs;
  inputs.reserve(rel.inputs.size());
  for (const RelPtr& input : rel.inputs) inputs.push_back(traits_of(*input));
  return derive_traits(rel, inputs);
}

}  // namespace millrace::sql
