#pragma once

#include <millrace/engine/schema/layout_of.hpp>
#include <millrace/engine/sql/aggregate/aggregator.hpp>
#include <millrace/engine/transforms/combine_fn.hpp>

// C++ functions and CombineFns in SQL. Only the calls of the user's code are templates.

namespace millrace::sql {

/// A function with room for its arguments and its result, on one lane.
class UserCall {
 public:
  UserCall() = default;
  UserCall(const UserCall&) = delete;
  UserCall& operator=(const UserCall&) = delete;
  virtual ~UserCall() = default;

  virtual std::vector<void*> arguments() = 0;
  virtual const void* run() = 0;
};

struct UserFunction {
  std::vector<const Layout*> parameters;
  const Layout* result;
  std::function<std::unique_ptr<UserCall>()> make;
};

/// A CombineFn with an array of its accumulators, and room for one value and one result.
class UserCombiner {
 public:
  UserCombiner() = default;
  UserCombiner& operator=(const UserCombiner&) = delete;
  virtual ~UserCombiner() = default;

  virtual std::unique_ptr<UserCombiner> clone() const = 0;
  virtual void grow(size_t count) = 0;
  virtual void reset(size_t id) = 0;
  virtual void* argument() = 0;
  virtual void add(size_t id) = 0;
  virtual void merge(size_t id, const UserCombiner& from, size_t other) = 0;
  virtual const void* extract(size_t id) = 0;
  virtual void encode(size_t id, Encoder& out) const = 0;
  virtual void decode(size_t id, Decoder& in) = 0;

 protected:
  UserCombiner(const UserCombiner&) = default;
};

struct UserAggregate {
  const Layout* parameter;
  const Layout* result;
  std::shared_ptr<const UserCombiner> prototype;
};

/// For a Catalog.
std::function<ExprPtr(Exprs)> user_function(std::string name, UserFunction function);
std::function<AggregateCall(Exprs)> user_aggregate(std::string name, UserAggregate aggregate);
ExprPtr user_constant(const Layout& layout, const void* slot);

/// `value`, converted as far as SQL must before a Transcoder can make a `wanted` of it. Throws GraphError if none
/// could.
ExprPtr convert_for(const ExprPtr& value, const FieldType& wanted);

template <class Fn, class... Parameters>
class TypedUserCall final : public UserCall {
 public:
  using Result = detail::Owned<std::invoke_result_t<const Fn&, const Parameters&...>>;

  explicit TypedUserCall(std::shared_ptr<const Fn> fn) : fn_(std::move(fn)) {}

  std::vector<void*> arguments() override {
    return std::apply([](auto&... each) { return std::vector<void*>{&each...}; }, arguments_);
  }
  const void* run() override {
    detail::assign_owned(result_, std::apply(*fn_, std::as_const(arguments_)));
    return &result_;
  }

 private:
  std::shared_ptr<const Fn> fn_;
  std::tuple<Parameters...> arguments_;
  Result result_{};
};

template <class Fn, class... Parameters>
UserFunction erase_function(Fn fn, detail::ParameterList<Parameters...> /*list*/) {
  using Call = TypedUserCall<Fn, detail::Owned<Parameters>...>;
  return {{&layout_of<detail::Owned<Parameters>>()...},
          &layout_of<typename Call::Result>(),
          [shared = std::make_shared<const Fn>(std::move(fn))] { return std::make_unique<Call>(shared); }};
}

template <class T, CombineFnOf<T> Fn>
class TypedUserCombiner final : public UserCombiner {
  using Accumulator = detail::AccumulatorOf<Fn>;

 public:
  explicit TypedUserCombiner(Fn fn) : fn_(std::move(fn)) {}

  std::unique_ptr<UserCombiner> clone() const override { return std::make_unique<TypedUserCombiner>(*this); }
  void grow(size_t count) override {
    while (states_.size() < count) states_.push_back({fn_.create()});
  }
  void reset(size_t id) override { states_[id] = {fn_.create()}; }
  void* argument() override { return &argument_; }
  void add(size_t id) override { fn_.add(states_[id].value, std::as_const(argument_)); }
  void merge(size_t id, const UserCombiner& from, size_t other) override {
    fn_.merge(states_[id].value, static_cast<const TypedUserCombiner&>(from).states_[other].value);
  }
  const void* extract(size_t id) override {
    detail::assign_owned(result_, fn_.extract(std::as_const(states_[id].value)));
    return &result_;
  }
  void encode(size_t id, Encoder& out) const override { Coder<Accumulator>::encode(states_[id].value, out); }
  void decode(size_t id, Decoder& in) override { Coder<Accumulator>::decode(in, states_[id].value); }

 private:
  struct State {
    Accumulator value;
  };

  Fn fn_;
  std::vector<State> states_;
  T argument_{};
  detail::CombinedBy<Fn> result_{};
};

}  // namespace millrace::sql
