#include <millrace/engine/sql/optimize/passes.hpp>

namespace millrace::sql {

namespace {

bool is_endless(const Rel& plan) {
  return any_operation(plan,
                       [](const Rel& rel) { return rel.as<Scan>() && rel.as<Scan>()->table->facts().is_endless; });
}

bool has_watermark(const Rel& plan) {
  return any_operation(plan, [](const Rel& rel) {
    return rel.as<Watermark>() || (rel.as<Scan>() && rel.as<Scan>()->table->facts().has_watermark);
  });
}

/// Such a join gives its pairs in no order of time.
bool joins_endless_sides(const Rel& rel) {
  return rel.as<Join>() && is_endless(*rel.inputs[0]) && is_endless(*rel.inputs[1]);
}

bool lacks_watermark(const Rel& plan) {
  return is_endless(plan) && !has_watermark(plan) &&
         !any_operation(plan, [](const Rel& rel) { return joins_endless_sides(rel); });
}

/// Whether it may be computed for rows that a filter drops. Of a count since 1970, only an absurd one fails.
bool is_harmless_time(const Expr& value) {
  const bool counts =
      value.is_call("TIMESTAMP_SECONDS") || value.is_call("TIMESTAMP_MILLIS") || value.is_call("TIMESTAMP_MICROS");
  return is_safe(counts ? *value.args[0] : value);
}

/// Computes the watermark's time, and puts the watermark, below the filters at the top of `rel`, so that the rows which
/// they drop still move it. Terms about what the time is made of stay below, as its guards. Null if no filter is
/// passed.
RelPtr below_filters(const RelPtr& rel, const Watermark& watermark, const ExprPtr& value) {
  if (const auto* project = rel->as<Project>(); project && uses_only(*value, rel->inputs[0]->columns)) {
    const RelPtr input = below_filters(rel->inputs[0], watermark, value);
    if (!input) return nullptr;
    Project wider = *project;
    add_to(wider, watermark.time, reference(watermark.time));
    return make_rel(std::move(wider), {input});
  }
  if (!rel->as<Filter>()) return nullptr;
  ColumnSet parts;
  for_each_column(*value, [&](const Attribute& column) { parts.insert(column.id); });
  Exprs terms = conjuncts(rel->as<Filter>()->condition);
  const Exprs guards = take_terms(terms, [&](const ExprPtr& term) { return mentions(*term, parts); });
  if (terms.empty() || (!guards.empty() && !is_safe(*conjunction(guards)))) return nullptr;
  const RelPtr guarded = filter_by(rel->inputs[0], guards);
  const RelPtr deeper = below_filters(guarded, watermark, value);
  return filter_by(deeper ? deeper : make_rel(watermark, {extend(guarded, Project{{watermark.time}, {value}})}), terms);
}

/// Follows `time` down to where it is read or computed, and puts a Watermark there unless the rows have one.
RelPtr with_watermark(const RelPtr& rel, const Attribute& time, Duration max_delay) {
  const auto here = [&] { return lacks_watermark(*rel) ? make_rel(Watermark{time, max_delay}, {rel}) : rel; };
  if (rel->as<Union>()) {
    const size_t position = position_of(rel->columns, time.id);
    return map_inputs(rel, [&](const RelPtr& in) { return with_watermark(in, in->columns[position], max_delay); });
  }
  if (const auto* project = rel->as<Project>()) {
    const size_t position = position_of(project->columns, time.id);
    const Expr& value = *project->values[position];
    if (value.is_column()) return with_inputs(rel, {with_watermark(rel->inputs[0], value.column, max_delay)});
    // The clock needs no watermark.
    if (!is_deterministic(value) || !lacks_watermark(*rel)) return rel;
    const RelPtr input =
        is_harmless_time(value) ? below_filters(rel->inputs[0], {time, max_delay}, project->values[position]) : nullptr;
    if (!input) return here();
    Project rest = *project;
    rest.values[position] = reference(time);
    return make_rel(std::move(rest), {input});
  }
  if (rel->as<Aggregate>() || rel->as<Watermark>()) return rel;
  if (joins_endless_sides(*rel)) {
    // Its sides get the watermarks, for the times that it compares.
    std::vector<RelPtr> sides = rel->inputs;
    for (const ExprPtr& term : conjuncts(rel->as<Join>()->condition)) {
      Attributes times;
      for_each_column(*term, [&](const Attribute& column) {
        if (column.type.id() == TypeId::timestamp) times.push_back(column);
      });
      if (!find(times, time.id)) continue;
      for (const Attribute& column : times) {
        for (RelPtr& side : sides) {
          if (find(side->columns, column.id)) side = with_watermark(side, column, max_delay);
        }
      }
    }
    return with_inputs(rel, std::move(sides));
  }
  std::vector<RelPtr> inputs = rel->inputs;
  for (RelPtr& input : inputs) {
    if (!find(input->columns, time.id)) continue;
    input = with_watermark(input, time, max_delay);
    return with_inputs(rel, std::move(inputs));
  }
  return rel->as<Windows>() ? rel : here();
}

/// Goes down a plan, noting the columns that windows, joins, groups and orders go by.
class WatermarkDropper {
 public:
  RelPtr drop(const RelPtr& rel) {
    if (const auto* watermark = rel->as<Watermark>()) {
      if (!times_.contains(watermark->time.id) || !is_endless(*rel)) return drop(rel->inputs[0]);
    } else {
      note_times(*rel);
    }
    // The right side of a lateral join uses columns of the left, so it goes first.
    std::vector<RelPtr> inputs = rel->inputs;
    for (size_t i = inputs.size(); i-- > 0;) inputs[i] = drop(inputs[i]);
    return with_inputs(rel, std::move(inputs));
  }

 private:
  void note(const Attribute& column) {
    if (column.type.id() == TypeId::timestamp) times_.insert(column.id);
  }
  void note(const Expr& expr) {
    for_each_column(expr, [&](const Attribute& column) { note(column); });
  }

  void note_times(const Rel& rel) {
    if (const auto* project = rel.as<Project>()) {
      for (size_t i = 0; i < project->columns.size(); ++i) {
        if (times_.contains(project->columns[i].id)) note(*project->values[i]);
      }
    } else if (rel.as<Union>()) {
      for (size_t i = 0; i < rel.columns.size(); ++i) {
        if (!times_.contains(rel.columns[i].id)) continue;
        for (const RelPtr& input : rel.inputs) note(input->columns[i]);
      }
    } else {
      Operation operation = rel.operation;
      visit_parts(
          operation, [&](ExprPtr& expr) { note_if_joining(rel, expr); }, [&](Attribute& column) { note(column); },
          [](Attribute& /*column*/) {});
    }
  }

  /// A Filter's term that has several columns may become a join's.
  void note_if_joining(const Rel& rel, const ExprPtr& condition) {
    if (!rel.as<Join>() && !rel.as<Filter>()) return;
    for (const ExprPtr& term : conjuncts(condition)) {
      ColumnSet columns;
      for_each_column(*term, [&](const Attribute& column) { columns.insert(column.id); });
      if (columns.size() > 1) note(*term);
    }
  }

  ColumnSet times_;
};

}  // namespace

RelPtr add_watermarks(const RelPtr& plan, Duration max_delay) {
  return rewrite_upwards(plan, [&](const RelPtr& rel) {
    const WindowSpec* window = window_of(*rel);
    return window ? with_inputs(rel, {with_watermark(rel->inputs[0], window->time, max_delay)}) : rel;
  });
}

RelPtr drop_watermarks(const RelPtr& plan) { return WatermarkDropper().drop(plan); }

}  // namespace millrace::sql
