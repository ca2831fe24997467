#pragma once

#include <millrace/engine/sql/expr/coercion.hpp>
#include <millrace/engine/sql/functions/row_kernel.hpp>

#include <map>

// How built-in functions are declared. call() goes through the families in order, in each first through the rules and
// then through the signatures, and takes the first entry that suits the arguments.

namespace millrace::sql {

/// Where a function differs from the defaults of Function.
enum CallTraits : uint8_t {
  kMayFail = 0,
  kNeverFails = 1,
  kTakesNull = 2,
  kTotal = kNeverFails | kTakesNull,
  kVolatile = 5
};

/// Throws BadRecord if a constant among the call's arguments, such as a pattern, is malformed.
using ConstantCheck = void (*)(const Expr& call);

/// A function of fixed types.
struct Signature {
  std::string_view name;
  TypeId result;
  std::array<TypeId, 4> parameters;
  KernelMaker kernel;
  CallTraits traits = kNeverFails;
  /// How many parameters, from the last, may be left out.
  size_t optional = 0;
  ConstantCheck check = nullptr;
};

/// A function whose types depend on those of its arguments.
struct Rule {
  static constexpr size_t kMany = SIZE_MAX;

  std::string_view name;
  size_t fewest;
  size_t most;
  /// Gives null if the arguments do not suit. It may change them only in ways that keep their values.
  ExprPtr (*resolve)(std::string_view name, Exprs& args);
  /// What it takes, for messages.
  std::string_view usage;
};

struct Alias {
  std::string_view name;
  std::string_view meaning;
};

struct Family {
  std::span<const Rule> rules;
  std::span<const Signature> signatures;
  std::span<const Alias> aliases;
};

Family arithmetic_functions();
Family bytes_functions();
Family collection_functions();
Family comparison_functions();
Family json_functions();
Family logic_functions();
Family math_functions();
Family pattern_functions();
Family text_functions();
Family text_search_functions();
Family time_arithmetic_functions();
Family time_format_functions();
Family time_functions();
Family time_zone_functions();

/// The call must outlive the kernels that are made of it. `kernel` is null for those that the Evaluator knows.
ExprPtr make_call(std::string_view name, Type type, Exprs args, KernelMaker kernel, CallTraits traits);
/// The call's value if its arguments are constants and it has one. Otherwise the call.
ExprPtr folded(ExprPtr call);
/// Throws GraphError where `check` throws BadRecord.
void check_constants(const Expr& call, ConstantCheck check);
/// Null unless the call has such an argument and it is a constant other than NULL.
const Cell* constant_argument(const Expr& call, size_t position);

/// Something made from a text argument, such as a compiled pattern. The latest are kept, for rows that name them again.
template <class T, size_t kPosition>
class Prepared {
 public:
  static void check(const Expr& call) {
    if (const Cell* text = constant_argument(call, kPosition)) [[maybe_unused]]
      const T value(text->text());
  }

  const T& get(const Arguments& in) {
    if (last_ == nullptr || (!in.is_constant(kPosition) && in.text(kPosition) != last_->first)) [[unlikely]]
      look_up(in.text(kPosition));
    return last_->second;
  }

 private:
  static constexpr size_t kMostBytes = size_t{1} << 20;
  /// What each counts as, besides its text.
  static constexpr size_t kBytesEach = 1024;
  using Values = std::map<std::string, T, std::less<>>;

  void look_up(std::string_view text) {
    last_ = nullptr;
    if (!values_ || bytes_ > kMostBytes) {
      values_ = std::make_unique<Values>();
      bytes_ = 0;
    }
    auto found = values_->find(text);
    if (found == values_->end()) {
      found = values_->emplace(text, text).first;
      bytes_ += kBytesEach + text.size();
    }
    last_ = &*found;
  }

  std::unique_ptr<Values> values_;
  size_t bytes_ = 0;
  const typename Values::value_type* last_ = nullptr;
};

/// Each throws BadRecord.
[[noreturn]] void refuse(std::string_view cause);
[[noreturn]] void refuse_overflow(const Type& type);

inline int64_t checked_add(int64_t a, int64_t b, TypeId type = TypeId::bigint) {
  if (__builtin_add_overflow(a, b, &a)) refuse_overflow(type);
  return a;
}
inline int64_t checked_subtract(int64_t a, int64_t b, TypeId type = TypeId::bigint) {
  if (__builtin_sub_overflow(a, b, &a)) refuse_overflow(type);
  return a;
}
inline int64_t checked_multiply(int64_t a, int64_t b, TypeId type = TypeId::bigint) {
  if (__builtin_mul_overflow(a, b, &a)) refuse_overflow(type);
  return a;
}
inline int64_t checked_divide(int64_t a, int64_t b) {
  if (b == 0) refuse("division by zero");
  return b == -1 ? checked_subtract(0, a) : a / b;
}

/// Refuses a text or an array that would take more than 64 MiB.
inline void check_size(Int128 bytes) {
  if (bytes > 64 << 20) refuse("the result would be larger than 64 MiB");
}

}  // namespace millrace::sql
