#include <millrace/engine/sql/functions/builtin.hpp>

// Three-valued logic and the conditional functions.

namespace millrace::sql {

namespace {

Cell negation(Cell value) { return boolean_cell(!value.is_true()); }

/// IS NULL, IS NOT TRUE and the like.
class Is {
 public:
  explicit Is(const Expr& call) : is_negated_(call.function->name.starts_with("IS NOT ")) {
    const std::string& name = call.function->name;
    if (name.ends_with("NULL")) return;
    wanted_ = boolean_cell(name.ends_with("TRUE"));
    low_mask_ = 1;
  }
  Cell operator()(const Arguments& in) const {
    const Cell value = in[0];
    const auto difference = static_cast<uint64_t>(value.high ^ wanted_.high) | ((value.low ^ wanted_.low) & low_mask_);
    return boolean_cell((difference == 0) != is_negated_);
  }

 private:
  bool is_negated_;
  Cell wanted_ = Cell::null();
  uint64_t low_mask_ = 0;
};

Cell null_if(const Arguments& in) { return compare(in.type(0), in[0], in[1]) == 0 ? Cell::null() : in[0]; }

template <int kSign>
Cell extreme(const Arguments& in) {
  Cell best = in[0];
  for (size_t i = 1; i < in.size(); ++i) {
    if (compare(in.call.type, in[i], best) * kSign > 0) best = in[i];
  }
  return best;
}

ExprPtr resolve_connective(std::string_view name, Exprs& args) {
  Exprs terms;
  for (const ExprPtr& arg : args) {
    if (arg->is_call(name)) {
      terms.insert(terms.end(), arg->args.begin(), arg->args.end());
    } else {
      terms.push_back(coerce(arg, TypeId::boolean));
    }
  }
  if (terms.size() <= 1) return terms.empty() ? boolean_constant(name == "AND") : terms[0];
  return make_call(name, TypeId::boolean, std::move(terms), nullptr, kTotal);
}

ExprPtr resolve_is(std::string_view name, Exprs& args) {
  if (!name.ends_with("NULL")) args[0] = coerce(args[0], TypeId::boolean);
  return make_call(name, TypeId::boolean, args, predicate<Is>, kTotal);
}

ExprPtr resolve_case(std::string_view name, Exprs& args) {
  if (args.size() % 2 == 0) args.push_back(null_constant());
  Exprs results;
  for (size_t i = 1; i < args.size(); i += 2) results.push_back(args[i]);
  results.push_back(args.back());
  const Type type = unify(name, results);
  for (size_t i = 0; i < args.size(); ++i) {
    args[i] = i % 2 == 1 || i + 1 == args.size() ? results[i / 2] : coerce(args[i], TypeId::boolean);
  }
  return make_call("CASE", type, args, nullptr, kTotal);
}

ExprPtr resolve_coalesce(std::string_view name, Exprs& args) {
  const Type type = unify(name, args);
  return args.size() == 1 ? args[0] : make_call("COALESCE", type, args, nullptr, kTotal);
}

ExprPtr resolve_null_if(std::string_view name, Exprs& args) {
  const ExprPtr value = args[0];
  const Type type = unify(name, args);
  if (type == value->type || is_text_literal(*value)) return make_call(name, type, args, kPlain<null_if>, kTotal);
  return call("CASE", {call("=", args), null_constant(), value});
}

ExprPtr resolve_extreme(std::string_view name, Exprs& args) {
  const Type type = unify(name, args);
  return make_call(name, type, args, name == "GREATEST" ? kPlain<extreme<1>> : kPlain<extreme<-1>>, kNeverFails);
}

ExprPtr resolve_type_of(std::string_view /*name*/, Exprs& args) { return text_constant(to_string(args[0]->type)); }

constexpr Rule kRules[] = {
    {"AND", 0, Rule::kMany, resolve_connective, "conditions"},
    {"OR", 0, Rule::kMany, resolve_connective, "conditions"},
    {"IS NULL", 1, 1, resolve_is, "one value"},
    {"IS NOT NULL", 1, 1, resolve_is, "one value"},
    {"IS TRUE", 1, 1, resolve_is, "one condition"},
    {"IS NOT TRUE", 1, 1, resolve_is, "one condition"},
    {"IS FALSE", 1, 1, resolve_is, "one condition"},
    {"IS NOT FALSE", 1, 1, resolve_is, "one condition"},
    {"CASE", 2, Rule::kMany, resolve_case, "conditions and their results"},
    {"IF", 3, 3, resolve_case, "a condition and two values"},
    {"COALESCE", 1, Rule::kMany, resolve_coalesce, "one value or more"},
    {"IFNULL", 2, 2, resolve_coalesce, "two values"},
    {"NULLIF", 2, 2, resolve_null_if, "two values"},
    {"GREATEST", 1, Rule::kMany, resolve_extreme, "one value or more"},
    {"LEAST", 1, Rule::kMany, resolve_extreme, "one value or more"},
    {"TYPEOF", 1, 1, resolve_type_of, "one value"},
};
constexpr Signature kSignatures[] = {{"NOT", TypeId::boolean, {TypeId::boolean}, predicate<Plain<negation>>}};
constexpr Alias kAliases[] = {{"NVL", "IFNULL"}};

}  // namespace

Family logic_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
