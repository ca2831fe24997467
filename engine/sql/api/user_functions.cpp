#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/api/transcoder.hpp>
#include <millrace/engine/sql/api/user_functions.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

namespace millrace::sql {

namespace {

Transcoder from_cells(const Type& type, const Layout& layout) { return {cell_layout(type), layout}; }
Transcoder to_cells(const Layout& layout) { return {layout, cell_layout(type_of(layout.type))}; }

void convert_arguments(const std::string& name, Exprs& args, std::span<const Layout* const> parameters) {
  if (args.size() != parameters.size()) {
    throw GraphError(fmt::format("{} takes {} argument{}, not {}", name, parameters.size(),
                                 parameters.size() == 1 ? "" : "s", args.size()));
  }
  for (size_t i = 0; i < args.size(); ++i) args[i] = convert_for(args[i], parameters[i]->type);
}

class UserKernel final : public Kernel {
 public:
  UserKernel(const UserFunction& function, const Expr& call)
      : call_(function.make()), slots_(call_->arguments()), result_(to_cells(*function.result)) {
    for (size_t i = 0; i < slots_.size(); ++i)
      arguments_.push_back(from_cells(call.args[i]->type, *function.parameters[i]));
  }

  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& arena) override {
    const CellStorage storage(arena);
    for (size_t i = 0; i < rows.size; ++i) {
      const size_t row = rows[i];
      bool has_all = true;
      for (size_t a = 0; a < slots_.size() && has_all; ++a) has_all = arguments_[a](&args[a][row], slots_[a]);
      results[row] = Cell::null();
      if (has_all) result_(call_->run(), results + row);
    }
  }

 private:
  std::unique_ptr<UserCall> call_;
  std::vector<void*> slots_;
  std::vector<Transcoder> arguments_;
  Transcoder result_;
};

class UserAggregator final : public Aggregator {
 public:
  UserAggregator(UserAggregate aggregate, Type argument, const UserCombiner& states)
      : aggregate_(std::move(aggregate)),
        type_(std::move(argument)),
        states_(states.clone()),
        argument_(from_cells(type_, *aggregate_.parameter)),
        result_(to_cells(*aggregate_.result)) {}

  AggregatorPtr clone() const override { return std::make_unique<UserAggregator>(aggregate_, type_, *states_); }
  void grow(size_t count) override { states_->grow(count); }
  void reset(Selection ids) override {
    for (size_t i = 0; i < ids.size; ++i) states_->reset(ids[i]);
  }
  void add(const AggregateInput& input) override {
    void* const slot = states_->argument();
    for (size_t i = 0; i < input.rows.size; ++i) {
      if (argument_(&input.args[0][input.rows[i]], slot)) states_->add(input.ids[i]);
    }
  }
  void merge(const Aggregator& from, Selection rows, const uint32_t* ids) override {
    const UserCombiner& others = *static_cast<const UserAggregator&>(from).states_;
    for (size_t i = 0; i < rows.size; ++i) states_->merge(ids[i], others, rows[i]);
  }
  void results(Selection ids, Cell* cells, size_t stride, StringArena& arena) const override {
    const CellStorage storage(arena);
    for (size_t i = 0; i < ids.size; ++i) result_(states_->extract(ids[i]), cells + (i * stride));
  }
  void encode(uint32_t id, Encoder& out) const override { states_->encode(id, out); }
  void decode(uint32_t id, Decoder& in) override { states_->decode(id, in); }

 private:
  UserAggregate aggregate_;
  Type type_;
  std::unique_ptr<UserCombiner> states_;
  Transcoder argument_;
  mutable Transcoder result_;
};

}  // namespace

ExprPtr convert_for(const ExprPtr& value, const FieldType& wanted) {
  const Type& has = value->type;
  const Type type = type_of(wanted);
  const bool is_alike =
      has.id() == type.id() || (has.is_integer() && type.is_integer()) || (has.is_real() && type.is_real());
  return is_alike ? value : coerce(value, type);
}

std::function<ExprPtr(Exprs)> user_function(std::string name, UserFunction function) {
  const auto make_kernel = [function](const Expr& call) { return std::make_unique<UserKernel>(function, call); };
  const auto shared = std::make_shared<const Function>(
      Function{.name = std::move(name), .is_strict = false, .make_kernel = make_kernel});
  return [shared, function = std::move(function)](Exprs args) {
    convert_arguments(shared->name, args, function.parameters);
    return std::make_shared<const Expr>(Expr{
        .kind = Expr::Kind::call, .type = type_of(function.result->type), .function = shared, .args = std::move(args)});
  };
}

std::function<AggregateCall(Exprs)> user_aggregate(std::string name, UserAggregate aggregate) {
  const auto make = [aggregate](const AggregateCall& call, Retraction retraction) -> AggregatorPtr {
    if (retraction == Retraction::possible) return make_recomputing(call);
    return std::make_unique<UserAggregator>(aggregate, call.args[0]->type, *aggregate.prototype);
  };
  const auto shared =
      std::make_shared<const AggregateFunction>(AggregateFunction{.name = std::move(name), .make = make});
  return [shared, aggregate = std::move(aggregate)](Exprs args) {
    convert_arguments(shared->name, args, {&aggregate.parameter, 1});
    AggregateCall call{shared, std::move(args)};
    call.result = Attribute::make(to_string(call), type_of(aggregate.result->type));
    return call;
  };
}

ExprPtr user_constant(const Layout& layout, const void* slot) {
  Type type = type_of(layout.type);
  if (const void* const content = layout.view(slot); content != nullptr && type.id() == TypeId::decimal) {
    type = Type::decimal(Decimal::kMaxDigits, std::clamp(layout.load_decimal(content).scale, 0, Decimal::kMaxDigits));
  }
  StringArena arena;
  const CellStorage storage(arena);
  Cell cell{};
  Transcoder(layout, cell_layout(type))(slot, &cell);
  return constant(type, cell);
}

}  // namespace millrace::sql
