#include <millrace/engine/schema/scalars.hpp>
#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/expr/advice.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace millrace::sql {

namespace {

/// Converts the arguments as the function needs, and gives the result's type.
using Signature = Type (*)(Exprs& args);

struct Builtin {
  std::vector<std::string> names;
  size_t fewest_args;
  size_t most_args;
  Signature signature;
  AggregatorPtr (*make)(const AggregateCall&, Retraction);
  bool needs_order = false;
  bool keeps_values = false;
};

Type same_type(Exprs& args) { return args[0]->type; }

/// COUNT(a, b) counts the rows in which neither is NULL.
Type count_type(Exprs& args) {
  if (args.size() > 1) {
    Exprs tests;
    for (const ExprPtr& arg : args) tests.push_back(call("IS NOT NULL", {arg}));
    const ExprPtr all = call("ROW", args);
    args = {call("CASE", {conjunction(tests), all, null_constant(all->type)})};
  }
  return TypeId::bigint;
}

Type sum_type(Exprs& args) {
  if (args[0]->type.id() == TypeId::null) args[0] = coerce(args[0], TypeId::bigint);
  const Type& type = args[0]->type;
  if (!type.is_number()) throw GraphError("it needs a number, not " + to_string(type));
  if (type.id() == TypeId::decimal) return Type::decimal(Decimal::kMaxDigits, type.scale());
  return type.is_real() ? TypeId::float64 : TypeId::bigint;
}

Type mean_type(Exprs& args) {
  constexpr int kFewestPlaces = 6;
  const Type sum = sum_type(args);
  if (sum.id() != TypeId::decimal) return TypeId::float64;
  return Type::decimal(Decimal::kMaxDigits, std::max(sum.scale(), kFewestPlaces));
}

template <TypeId kType>
Type all_of_type(Exprs& args) {
  for (ExprPtr& arg : args) arg = coerce(arg, kType);
  return kType;
}

Type count_if_type(Exprs& args) {
  args[0] = call("CASE", {coerce(args[0], TypeId::boolean), boolean_constant(true), null_constant(TypeId::boolean)});
  return TypeId::bigint;
}

Type array_type(Exprs& args) { return Type::array(args[0]->type); }

/// Gives the second argument its value, or `usual` if it is missing.
Cell settle_setting(Exprs& args, const ExprPtr& usual) {
  args.resize(2, usual);
  args[1] = coerce(args[1], usual->type);
  if (uses_only(*args[1], {})) args[1] = constant(usual->type, evaluate_constant(args[1]).cell());
  if (!args[1]->is_constant() || args[1]->value.cell().is_null()) {
    throw GraphError("its second argument must be a constant that is not NULL");
  }
  return args[1]->value.cell();
}

Type joined_type(Exprs& args) {
  settle_setting(args, text_constant(","));
  return all_of_type<TypeId::varchar>(args);
}

Type percentile_type(Exprs& args) {
  const double fraction = settle_setting(args, constant(TypeId::float64, Cell::of_real(0.5))).real();
  if (std::isnan(fraction) || fraction < 0 || fraction > 1) throw GraphError("its fraction must be from 0 to 1");
  return all_of_type<TypeId::float64>(args);
}

const std::vector<Builtin>& builtins() {
  constexpr Signature kReals = all_of_type<TypeId::float64>;
  constexpr Signature kIntegers = all_of_type<TypeId::bigint>;
  static const std::vector<Builtin> all{
      {{"COUNT"}, 0, SIZE_MAX, count_type, make_count},
      {{"COUNT", "COUNTIF", "COUNT_IF"}, 1, 1, count_if_type, make_count},
      {{"SUM"}, 1, 1, sum_type, make_sum},
      {{"AVG"}, 1, 1, mean_type, make_sum},
      {{"MIN"}, 1, 1, same_type, make_extreme},
      {{"MAX"}, 1, 1, same_type, make_extreme},
      {{"ANY_VALUE"}, 1, 1, same_type, make_extreme},
      {{"MIN_BY", "ARG_MIN"}, 2, 2, same_type, make_choice},
      {{"MAX_BY", "ARG_MAX"}, 2, 2, same_type, make_choice},
      {{"FIRST_VALUE"}, 1, 1, same_type, make_choice, true},
      {{"LAST_VALUE"}, 1, 1, same_type, make_choice, true},
      {{"BOOL_AND", "EVERY", "LOGICAL_AND"}, 1, 1, all_of_type<TypeId::boolean>, make_truth},
      {{"BOOL_OR", "LOGICAL_OR"}, 1, 1, all_of_type<TypeId::boolean>, make_truth},
      {{"BIT_AND"}, 1, 1, kIntegers, make_bits},
      {{"BIT_OR"}, 1, 1, kIntegers, make_bits},
      {{"BIT_XOR"}, 1, 1, kIntegers, make_bits},
      {{"VAR_POP"}, 1, 1, kReals, make_moments},
      {{"VAR_SAMP", "VARIANCE"}, 1, 1, kReals, make_moments},
      {{"STDDEV_POP"}, 1, 1, kReals, make_moments},
      {{"STDDEV_SAMP", "STDDEV"}, 1, 1, kReals, make_moments},
      {{"COVAR_POP"}, 2, 2, kReals, make_moments},
      {{"COVAR_SAMP"}, 2, 2, kReals, make_moments},
      {{"CORR"}, 2, 2, kReals, make_moments},
      {{"ARRAY_AGG"}, 1, 1, array_type, make_collector, true, true},
      {{"STRING_AGG", "LISTAGG"}, 1, 2, joined_type, make_collector, true, true},
      {{"PERCENTILE_CONT", "QUANTILE_CONT"}, 2, 2, percentile_type, make_collector, false, true},
      {{"MEDIAN"}, 1, 1, percentile_type, make_collector, false, true},
      {{"SINGLE_VALUE"}, 1, 1, same_type, make_collector},
  };
  return all;
}

}  // namespace

AggregateCall aggregate_call(std::string_view name, Exprs args) {
  const auto builtin = std::find_if(builtins().begin(), builtins().end(), [&](const Builtin& one) {
    return std::find(one.names.begin(), one.names.end(), name) != one.names.end();
  });
  if (builtin == builtins().end()) throw GraphError(fmt::format("there is no aggregate function {}", name));
  if (args.size() < builtin->fewest_args || args.size() > builtin->most_args) {
    const char* const wanted = builtin->most_args == 1     ? "1 argument"
                               : builtin->fewest_args == 1 ? "1 or 2 arguments"
                                                           : "2 arguments";
    throw GraphError(fmt::format("{} takes {}, not {}", name, wanted, args.size()));
  }
  AggregateCall result{std::make_shared<AggregateFunction>(
      AggregateFunction{builtin->names[0], builtin->needs_order, builtin->keeps_values, builtin->make})};
  const bool takes_text = args.size() == 1 && args[0]->is_column() && args[0]->type == TypeId::varchar;
  try {
    const Type type = builtin->signature(args);
    result.args = std::move(args);
    result.result = Attribute::make(to_string(result), type);
  } catch (const Error& error) {
    throw GraphError(fmt::format("{}: {}{}", name, error.what(), takes_text ? kAdviceOnText : ""));
  }
  return result;
}

const std::vector<std::string>& aggregate_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const Builtin& builtin : builtins()) all.insert(all.end(), builtin.names.begin(), builtin.names.end());
    std::erase(all, "SINGLE_VALUE");
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }();
  return names;
}

std::unique_ptr<Aggregator> make_aggregator(const AggregateCall& call, Retraction retraction) {
  AggregatorPtr aggregator = call.function->make(call, retraction);
  return call.is_distinct && !call.args.empty() ? make_distinct(call, std::move(aggregator)) : std::move(aggregator);
}

ExprPtr empty_result(const AggregateCall& call) {
  const AggregatorPtr aggregator = call.function->make(call, Retraction::never);
  aggregator->grow(1);
  StringArena arena;
  Cell cell{};
  aggregator->results(Selection::all(1), &cell, 1, arena);
  return constant(call.result.type, cell);
}

std::string to_string(const AggregateCall& call) {
  std::string args;
  for (const ExprPtr& arg : call.args) args += (args.empty() ? "" : ", ") + to_string(*arg);
  return fmt::format("{}({}{}){}", call.function->name, call.is_distinct ? "DISTINCT " : "", args.empty() ? "*" : args,
                     call.filter ? " FILTER (WHERE " + to_string(*call.filter) + ")" : "");
}

}  // namespace millrace::sql
