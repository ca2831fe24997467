#include <millrace/engine/sql/functions/builtin.hpp>

namespace millrace::sql {

namespace {

// Each gives 0 for less, 1 for equal and 2 for greater.
template <class T>
unsigned rank(T a, T b) {
  return static_cast<unsigned>(a >= b) + static_cast<unsigned>(a > b);
}
unsigned rank_integers(const Type& /*type*/, Cell a, Cell b) { return rank(a.integer(), b.integer()); }
unsigned rank_decimals(const Type& /*type*/, Cell a, Cell b) { return rank(a.wide(), b.wide()); }
unsigned rank_reals(const Type& /*type*/, Cell a, Cell b) {
  return std::isunordered(a.real(), b.real()) ? rank(compare_reals(a.real(), b.real()), 0) : rank(a.real(), b.real());
}
unsigned rank_any(const Type& type, Cell a, Cell b) { return rank(compare(type, a, b), 0); }

/// Short texts are compared as one word, which their padding allows.
bool equal_texts(Cell a, Cell b) {
  if (a.high != b.high) return false;
  if (a.high >= 8) return a.text() == b.text();
  uint64_t first = 0;
  uint64_t second = 0;
  std::memcpy(&first, a.text().data(), sizeof first);
  std::memcpy(&second, b.text().data(), sizeof second);
  return ((first ^ second) & ((uint64_t{1} << (8 * a.high)) - 1)) == 0;
}
/// Only for = and <>, to which less and greater are alike.
unsigned rank_equal_texts(const Type& /*type*/, Cell a, Cell b) { return equal_texts(a, b) ? 1 : 0; }

template <unsigned (*kRank)(const Type&, Cell, Cell)>
class Comparison {
 public:
  explicit Comparison(const Expr& call) : type_(call.args[0]->type) {
    for (const char sign : call.function->name) accepted_ |= 1U << (sign - '<');
  }
  Cell operator()(Cell a, Cell b) const { return Cell::of_integer((accepted_ >> kRank(type_, a, b)) & 1); }

 private:
  const Type& type_;
  /// A bit for each rank. In ASCII, <, = and > follow one another.
  uint64_t accepted_ = 0;
};

template <bool kWanted>
Cell is_distinct(const Arguments& in) {
  return boolean_cell((compare(in.type(0), in[0], in[1]) != 0) == kWanted);
}

/// IN. Its constants lie in a hash table, and other candidates are tried in turn.
class Membership {
 public:
  explicit Membership(const Expr& call) : type_(call.args[0]->type), storage_(type_.storage()) {
    // A sparse table makes most misses end at the first slot.
    slots_.resize(std::bit_ceil(std::max<size_t>(64, 4 * call.args.size())), Cell::null());
    shift_ = std::countl_zero(slots_.size()) + 1;
    for (size_t i = 1; i < call.args.size(); ++i) {
      const Cell* const candidate = constant_argument(call, i);
      if (candidate != nullptr && storage_ != Storage::items) {
        slots_[slot_of(*candidate)] = *candidate;
      } else {
        others_.push_back(i);
      }
    }
  }

  Cell operator()(const Arguments& in) const {
    const Cell value = in[0];
    if (value.is_null()) return value;
    Cell result = boolean_cell(!slots_[slot_of(value)].is_null());
    for (size_t i = 0; i < others_.size() && !result.is_true(); ++i) {
      const Cell candidate = in[others_[i]];
      if (candidate.is_null()) result = candidate;
      if (equal(value, candidate)) result = boolean_cell(true);
    }
    return result;
  }

 private:
  static uint64_t hash_text(std::string_view text) {
    if (text.size() > 8) return std::hash<std::string_view>()(text);
    uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof word);
    return text.empty() ? 0 : word << (64 - 8 * text.size()) >> (64 - 8 * text.size());
  }

  uint64_t hash(Cell cell) const {
    if (storage_ == Storage::text) return hash_text(cell.text());
    if (storage_ == Storage::real && (cell.real() == 0 || std::isnan(cell.real()))) return 0;
    return cell.low ^ (cell.low >> 32);
  }

  bool equal(Cell value, Cell other) const {
    if (storage_ == Storage::text) return equal_texts(value, other);
    if (storage_ <= Storage::wide) return value.low == other.low && value.high == other.high;
    return compare(type_, value, other) == 0;
  }

  /// Where the value is, or else where it belongs.
  size_t slot_of(Cell value) const {
    size_t slot = (hash(value) * 0x9E37'79B9'7F4A'7C15) >> shift_;
    while (!slots_[slot].is_null() && !equal(value, slots_[slot])) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  const Type& type_;
  Storage storage_;
  std::vector<Cell> slots_;
  int shift_ = 0;
  std::vector<size_t> others_;
};

KernelMaker comparison_kernel(std::string_view name, Storage storage) {
  if (storage == Storage::integer) return predicate<Comparison<rank_integers>>;
  if (storage == Storage::wide) return predicate<Comparison<rank_decimals>>;
  if (storage == Storage::real) return predicate<Comparison<rank_reals>>;
  if (storage == Storage::text && (name == "=" || name == "<>")) return predicate<Comparison<rank_equal_texts>>;
  return predicate<Comparison<rank_any>>;
}

/// Rows compare field by field, so that a NULL among the fields that decide makes the result NULL.
ExprPtr compare_rows(std::string_view name, const Exprs& rows) {
  const size_t count = rows[0]->type.parts().size();
  Exprs terms;
  Exprs ties;
  for (size_t i = 0; i < count; ++i) {
    const ExprPtr position = bigint_constant(static_cast<int64_t>(i));
    const Exprs fields{call("FIELD", {rows[0], position}), call("FIELD", {rows[1], position})};
    if (name == "=" || name == "<>") {
      terms.push_back(call(name, fields));
    } else {
      ties.push_back(call(i + 1 == count ? name : name.substr(0, 1), fields));
      terms.push_back(call("AND", ties));
      ties.back() = call("=", fields);
    }
  }
  return call(name == "=" ? "AND" : "OR", std::move(terms));
}

bool are_like_rows(const Type& a, const Type& b) {
  return a.id() == TypeId::row && b.id() == TypeId::row && a.parts().size() == b.parts().size();
}

ExprPtr resolve_comparison(std::string_view name, Exprs& args) {
  if (are_like_rows(args[0]->type, args[1]->type)) return compare_rows(name, args);
  const Storage storage = unify(name, args).storage();
  return make_call(name, TypeId::boolean, args, comparison_kernel(name, storage), kNeverFails);
}

ExprPtr resolve_distinct(std::string_view name, Exprs& args) {
  unify(name, args);
  const KernelMaker maker = name == "IS DISTINCT FROM" ? kPlain<is_distinct<true>> : kPlain<is_distinct<false>>;
  return make_call(name, TypeId::boolean, args, maker, kTotal);
}

ExprPtr resolve_in(std::string_view name, Exprs& args) {
  if (args.size() == 2 || args[0]->type.id() == TypeId::row) {
    Exprs terms;
    for (size_t i = 1; i < args.size(); ++i) terms.push_back(call("=", {args[0], args[i]}));
    return call("OR", std::move(terms));
  }
  unify(name, args);
  return make_call(name, TypeId::boolean, args, predicate<Membership>, kTotal);
}

constexpr Rule kRules[] = {
    {"=", 2, 2, resolve_comparison, "two values"},
    {"<>", 2, 2, resolve_comparison, "two values"},
    {"<", 2, 2, resolve_comparison, "two values"},
    {"<=", 2, 2, resolve_comparison, "two values"},
    {">", 2, 2, resolve_comparison, "two values"},
    {">=", 2, 2, resolve_comparison, "two values"},
    {"IS DISTINCT FROM", 2, 2, resolve_distinct, "two values"},
    {"IS NOT DISTINCT FROM", 2, 2, resolve_distinct, "two values"},
    {"IN", 2, Rule::kMany, resolve_in, "a value and its candidates"},
};

}  // namespace

Family comparison_functions() { return {.rules = kRules}; }

}  // namespace millrace::sql
