#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>

namespace millrace::sql {

ExprPtr make_call(std::string_view name, Type type, Exprs args, KernelMaker kernel, CallTraits traits) {
  auto function = std::make_shared<const Function>(Function{.name = std::string(name),
                                                            .is_deterministic = traits != kVolatile,
                                                            .is_strict = (traits & kTakesNull) == 0,
                                                            .can_fail = (traits & kNeverFails) == 0,
                                                            .make_kernel = kernel});
  return std::make_shared<const Expr>(Expr{
      .kind = Expr::Kind::call, .type = std::move(type), .function = std::move(function), .args = std::move(args)});
}

ExprPtr folded(ExprPtr call) {
  for (const ExprPtr& arg : call->args) {
    if (!arg->is_constant()) return call;
  }
  try {
    return std::make_shared<const Expr>(Expr{.type = call->type, .value = evaluate_constant(call)});
  } catch (const BadRecord&) {
    // It is an error only if some row gets this far.
    return call;
  }
}

void check_constants(const Expr& call, ConstantCheck check) {
  try {
    check(call);
  } catch (const BadRecord& error) {
    throw GraphError(call.function->name + ": " + error.what());
  }
}

const Cell* constant_argument(const Expr& call, size_t position) {
  if (position >= call.args.size()) return nullptr;
  const Expr& arg = *call.args[position];
  return arg.is_constant() && !arg.value.cell().is_null() ? &arg.value.cell() : nullptr;
}

void refuse(std::string_view cause) { throw BadRecord(std::string(cause)); }
void refuse_overflow(const Type& type) { refuse("overflow: the result is out of range for " + to_string(type)); }

}  // namespace millrace::sql
