#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/ranges.hpp>

#include <algorithm>

namespace millrace::database {
namespace {

// Each range may make the server scan the whole table, so there are few.
constexpr double kRowsPerRange = 100'000;
constexpr double kUsualRanges = 8;
constexpr size_t kMostCandidates = 6;

bool is_text(const Column& column) { return column.base == "varchar" || column.base == "text"; }

/// The likeliest first. Text, which may be long, comes into it only as a key or if there is nothing else.
std::vector<const Column*> candidates_of(const ReadPlan& plan) {
  const Description& description = plan.description;
  if (!plan.options.split_column.empty()) return {&description.at(plan.options.split_column, plan.options.relation)};
  std::vector<const Column*> candidates;
  const auto consider = [&](const Column& column) {
    if (candidates.size() < kMostCandidates && suits_ranges(column) && std::ranges::count(candidates, &column) == 0)
      candidates.push_back(&column);
  };
  if (!description.primary_key.empty()) consider(description.columns[description.primary_key[0]]);
  for (const Column& column : description.columns) {
    if (!is_text(column)) consider(column);
  }
  if (candidates.empty()) std::ranges::for_each(description.columns, consider);
  return candidates;
}

struct Cut {
  std::vector<std::string> bounds;
  /// The rows of the largest range.
  double heaviest = 0;
};

/// Where many rows share a value, the next range starts at the value after it.
Cut cut(const Survey::Values& values, double rows, size_t count) {
  const std::vector<std::string>& quantiles = values.quantiles;
  if (quantiles.empty()) return {.heaviest = rows};
  Cut result;
  size_t start = 0;
  size_t widest = 0;
  for (size_t left = count; left > 1; --left) {
    size_t at = start + std::max<size_t>(1, (quantiles.size() - start) / left);
    while (at < quantiles.size() && quantiles[at] == quantiles[start]) ++at;
    if (at >= quantiles.size()) break;
    while (quantiles[at - 1] == quantiles[at]) --at;
    result.bounds.push_back(quantiles[at]);
    widest = std::max(widest, at - std::exchange(start, at));
  }
  widest = std::max(widest, quantiles.size() - start);
  result.heaviest =
      std::max(rows - values.count, values.count * static_cast<double>(widest) / static_cast<double>(quantiles.size()));
  return result;
}

Division without_column(const ReadPlan& plan) {
  const std::string what = plan.options.relation.description();
  if (!plan.options.split_column.empty())
    return {.note = fmt::format("reading {} as one split, because its split column has too few values", what)};
  return {.note = fmt::format("reading {} as one split, because it has no column to divide it by", what)};
}

}  // namespace

bool suits_ranges(const Column& column) {
  return is_integer(column.kind) || column.kind == Kind::decimal || column.kind == Kind::date ||
         column.kind == Kind::timestamp || is_text(column) || column.base == "uuid" || column.base == "numeric";
}

Division undivided(const ReadPlan& plan) {
  return {.note =
              fmt::format("reading {} as one split; a query or a view is divided only if it is given a split column "
                          "or a number of splits",
                          plan.options.relation.description())};
}

std::vector<std::string> ranges_around(const std::string& expression, const std::vector<std::string>& bounds) {
  std::vector<std::string> ranges{fmt::format("{} < {}", expression, bounds.front())};
  for (size_t i = 1; i < bounds.size(); ++i)
    ranges.push_back(fmt::format("{0} >= {1} AND {0} < {2}", expression, bounds[i - 1], bounds[i]));
  ranges.push_back(fmt::format("{} >= {}", expression, bounds.back()));
  return ranges;
}

Division divide_by_column(const ReadPlan& plan, FunctionRef<Survey(const std::vector<const Column*>&)> survey) {
  const std::vector<const Column*> candidates = candidates_of(plan);
  if (candidates.empty()) return without_column(plan);
  const Survey found = survey(candidates);
  const size_t count = plan.options.splits != 0
                           ? plan.options.splits
                           : static_cast<size_t>(std::clamp(found.rows / kRowsPerRange, 1.0, kUsualRanges));
  if (count == 1 || found.rows == 0) return {};

  const Column* column = nullptr;
  Cut best{.heaviest = found.rows};
  for (size_t i = 0; i < candidates.size(); ++i) {
    // A likelier column is given up only for one that is clearly better.
    constexpr double kClearly = 0.8;
    Cut tried = cut(found.columns[i], found.rows, count);
    if (tried.bounds.empty() || (column != nullptr && tried.heaviest >= kClearly * best.heaviest)) continue;
    column = candidates[i];
    best = std::move(tried);
  }
  if (column == nullptr) return without_column(plan);
  const std::string name = quote_name(column->name);
  Division division{.ranges = ranges_around(name, best.bounds)};
  if (column->nullable) division.ranges.push_back(name + " IS NULL");
  return division;
}

}  // namespace millrace::database
