#pragma once

#include <millrace/engine/sql/expr/predicate.hpp>

// Kernels from code for one row. That is a function, or an object that may be constructed from the call, which takes
// one Cell, two Cells or Arguments, and returns a Cell. It meets NULL only if it takes Arguments and is not strict.

namespace millrace::sql {

inline Cell boolean_cell(bool value) { return Cell::of_integer(value ? 1 : 0); }
inline Cell count_cell(size_t count) { return Cell::of_integer(static_cast<int64_t>(count)); }

/// One row's arguments, and room for its result.
struct Arguments {
  const Expr& call;
  std::span<const Vector> vectors;
  StringArena& arena;
  Encoder& buffer;
  size_t row = 0;

  size_t size() const { return vectors.size(); }
  const Cell& operator[](size_t i) const { return vectors[i][row]; }
  const Type& type(size_t i) const { return call.args[i]->type; }
  /// Whether it is the same in every call of this kernel.
  bool is_constant(size_t i) const { return call.args[i]->is_constant(); }
  std::string_view text(size_t i) const { return (*this)[i].text(); }
  int64_t integer(size_t i) const { return (*this)[i].integer(); }
  std::string_view text_or(size_t i, std::string_view fallback) const { return i < size() ? text(i) : fallback; }
  int64_t integer_or(size_t i, int64_t fallback) const { return i < size() ? integer(i) : fallback; }

  bool has_null() const {
    bool found = false;
    for (const Vector& vector : vectors) found |= vector[row].is_null();
    return found;
  }

  /// An empty buffer in which to build a text.
  Encoder& scratch() const {
    buffer.clear();
    return buffer;
  }
  Cell keep(std::string_view text) const { return Cell::of_text(arena.store(text)); }
};

namespace detail {

template <class Op>
class RowLoop {
 public:
  explicit RowLoop(const Expr& call) : call_(call), op_(construct(call)) {}

  template <class Take>
  [[gnu::always_inline]] void run(std::span<const Vector> args, Selection rows, StringArena& arena, Take take) {
    // For what an object remembers of earlier results, which lie in an arena that may have been cleared since.
    if constexpr (requires { op_.forget(); }) op_.forget();
    if constexpr (std::is_invocable_v<Op&, Cell>) {
      const Vector first = args[0];
      for (size_t i = 0; i < rows.size; ++i) {
        const size_t row = rows[i];
        take(row, first[row].is_null() ? Cell::null() : op_(first[row]));
      }
    } else if constexpr (std::is_invocable_v<Op&, Cell, Cell>) {
      const Vector first = args[0];
      const Vector second = args[1];
      for (size_t i = 0; i < rows.size; ++i) {
        const size_t row = rows[i];
        take(row, first[row].is_null() || second[row].is_null() ? Cell::null() : op_(first[row], second[row]));
      }
    } else {
      const bool is_strict = call_.function->is_strict;
      Arguments in{call_, args, arena, buffer_};
      for (size_t i = 0; i < rows.size; ++i) {
        in.row = rows[i];
        take(in.row, is_strict && in.has_null() ? Cell::null() : op_(in));
      }
    }
  }

 private:
  static Op construct([[maybe_unused]] const Expr& call) {
    if constexpr (std::is_constructible_v<Op, const Expr&>) {
      return Op(call);
    } else {
      return Op();
    }
  }

  const Expr& call_;
  Op op_;
  Encoder buffer_;
};

template <class Op, class Base>
class RowKernel : public Base {
 public:
  explicit RowKernel(const Expr& call) : loop_(call) {}

  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& arena) final {
    loop_.run(args, rows, arena, [results](size_t row, Cell result) { results[row] = result; });
  }

 protected:
  RowLoop<Op> loop_;
};

template <class Op>
class RowPredicate final : public RowKernel<Op, Predicate> {
 public:
  using RowKernel<Op, Predicate>::RowKernel;

  size_t select(std::span<const Vector> args, Selection rows, uint32_t* chosen, StringArena& arena) override {
    size_t count = 0;
    this->loop_.run(args, rows, arena, [&count, chosen](size_t row, Cell result) {
      chosen[count] = static_cast<uint32_t>(row);
      count += result.low;
    });
    return count;
  }
};

}  // namespace detail

/// A function as an object.
template <auto kFunction>
struct Plain {
  template <class... Cells>
  auto operator()(const Cells&... cells) const -> decltype(kFunction(cells...)) {
    return kFunction(cells...);
  }
};

using KernelMaker = std::unique_ptr<Kernel> (*)(const Expr& call);

// These avoid make_unique, which would instantiate a unique_ptr for every kernel and double the time to compile.
template <class Op>
std::unique_ptr<Kernel> kernel(const Expr& call) {
  return std::unique_ptr<Kernel>(new detail::RowKernel<Op, Kernel>(call));
}
template <class Op>
std::unique_ptr<Kernel> predicate(const Expr& call) {
  return std::unique_ptr<Kernel>(new detail::RowPredicate<Op>(call));
}
template <auto kFunction>
inline constexpr KernelMaker kPlain = kernel<Plain<kFunction>>;

}  // namespace millrace::sql
