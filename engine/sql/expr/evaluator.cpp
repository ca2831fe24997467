#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/expr/coercion.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/format.hpp>
#include <millrace/engine/sql/expr/predicate.hpp>

#include <deque>
#include <map>

namespace millrace::sql {

namespace {

/// Room for a list of rows.
class RowList {
 public:
  uint32_t* room_for(Selection rows) {
    if (rows_.size() < rows.size) rows_.resize(rows.size);
    return rows_.data();
  }

 private:
  std::vector<uint32_t> rows_;
};

/// The first `count` rows of `list`, which were chosen from `rows`.
Selection chosen_from(Selection rows, const uint32_t* list, size_t count) {
  return count == rows.size && rows.list == nullptr ? rows : Selection{list, count};
}

/// Those of `rows` that pass, written to `list`, which may be their own.
template <class Test>
Selection filter(Selection rows, uint32_t* list, Test passes) {
  size_t count = 0;
  for (size_t i = 0; i < rows.size; ++i) {
    const size_t row = rows[i];
    list[count] = static_cast<uint32_t>(row);
    count += passes(row) ? 1 : 0;
  }
  return chosen_from(rows, list, count);
}

void copy_rows(Vector from, Selection rows, Cell* to) {
  for (size_t i = 0; i < rows.size; ++i) to[rows[i]] = from[rows[i]];
}

/// One distinct subexpression.
struct Node {
  enum class Kind : uint8_t { constant, column, kernel, all, any, choice, coalesce };

  const Expr* expr = nullptr;
  Kind kind = Kind::constant;
  size_t position = 0;
  std::vector<Node*> args;
  size_t uses = 0;

  std::unique_ptr<Kernel> kernel;
  /// The kernel, if it is one.
  Predicate* predicate = nullptr;
  std::vector<Vector> inputs;
  /// Which of the inputs are not constants.
  std::vector<size_t> varying;

  std::vector<Cell> results;
  RowList pending;
  RowList taken;

  /// A node with several uses remembers which of the current records it has results for.
  uint64_t batch = 0;
  bool is_complete = false;
  std::vector<uint8_t> has_result;
  RowList missing;
};

Node::Kind kind_of(const Expr& expr) {
  if (expr.is_constant()) return Node::Kind::constant;
  if (expr.is_column()) return Node::Kind::column;
  if (expr.function->make_kernel) return Node::Kind::kernel;
  if (expr.is_call("AND")) return Node::Kind::all;
  if (expr.is_call("OR")) return Node::Kind::any;
  if (expr.is_call("CASE")) return Node::Kind::choice;
  if (expr.is_call("COALESCE")) return Node::Kind::coalesce;
  throw Error("internal error: the SQL function " + expr.function->name + " has no kernel");
}

/// Turns expressions into nodes, of which equal subexpressions share one.
class Compiler {
 public:
  Compiler(const Attributes& columns, std::deque<Node>& nodes) : columns_(columns), nodes_(nodes) {}

  Node& compile(const Expr& expr) {
    Node*& known = by_address_[&expr];
    if (known != nullptr) return *known;
    const bool is_cast = expr.is_call("CAST") || expr.is_call("TRY_CAST");
    known = is_cast && has_same_cells(expr.args[0]->type, expr.type) ? &compile(*expr.args[0]) : &find_or_add(expr);
    return *known;
  }

 private:
  Node& find_or_add(const Expr& expr) {
    Encoder key;
    key.byte(static_cast<uint8_t>(expr.kind));
    key.sized(to_string(expr.type));
    if (expr.is_constant()) encode(expr.type, expr.value.cell(), key);
    if (expr.is_column()) key.varint(expr.column.id);
    if (expr.function) key.sized(expr.function->name);
    std::vector<Node*> args;
    args.reserve(expr.args.size());
    for (const ExprPtr& arg : expr.args) {
      key.varint(reinterpret_cast<uintptr_t>(args.emplace_back(&compile(*arg))));
      // A cast that has no node still changes what a cell means.
      key.sized(to_string(arg->type));
    }
    if (expr.function && !expr.function->is_deterministic) return add(expr, std::move(args));
    Node*& known = by_content_[std::string(key.view())];
    if (known == nullptr) known = &add(expr, std::move(args));
    return *known;
  }

  Node& add(const Expr& expr, std::vector<Node*> args) {
    Node& node = nodes_.emplace_back();
    node.expr = &expr;
    node.kind = kind_of(expr);
    node.args = std::move(args);
    for (Node* arg : node.args) ++arg->uses;
    if (node.kind == Node::Kind::column) node.position = position_of(columns_, expr.column.id);
    if (node.kind != Node::Kind::kernel) return node;
    node.kernel = expr.function->make_kernel(expr);
    node.predicate = dynamic_cast<Predicate*>(node.kernel.get());
    for (const Node* arg : node.args) {
      if (arg->kind != Node::Kind::constant) node.varying.push_back(node.inputs.size());
      node.inputs.push_back({&arg->expr->value.cell(), 0});
    }
    return node;
  }

  const Attributes& columns_;
  std::deque<Node>& nodes_;
  std::map<const Expr*, Node*> by_address_;
  std::map<std::string, Node*> by_content_;
};

[[noreturn]] void blame(const Node& node, const BadRecord& error) {
  throw BadRecord(abbreviate(*node.expr) + ": " + error.what());
}

}  // namespace

class Evaluator::Program {
 public:
  Program(Exprs expressions, const Attributes& columns, size_t width)
      : expressions_(std::move(expressions)), chosen_(expressions_.size()), width_(width) {
    Compiler compiler(columns, nodes_);
    for (const ExprPtr& expr : expressions_) ++roots_.emplace_back(&compiler.compile(*expr))->uses;
  }

  void begin(const Cell* records, size_t count) {
    records_ = records;
    count_ = count;
    ++batch_;
    arena_.clear();
  }
  Vector evaluate(size_t expression, Selection rows) { return evaluate(*roots_[expression], rows); }
  Selection select(size_t expression, Selection rows) {
    return select(*roots_[expression], rows, chosen_[expression].room_for(rows));
  }

 private:
  Vector evaluate(Node& node, Selection rows) {
    if (node.kind == Node::Kind::constant) return {&node.expr->value.cell(), 0};
    if (node.kind == Node::Kind::column) return {records_ + node.position, width_};
    if (node.results.size() < count_) node.results.resize(count_);
    node.uses > 1 ? compute_missing(node, rows) : compute(node, rows);
    return {node.results.data(), 1};
  }

  /// Writes to `list`, which has room for `rows` and may be their own.
  Selection select(Node& node, Selection rows, uint32_t* list) {
    if (rows.size == 0) return {list, 0};
    if (node.uses == 1 && node.kind == Node::Kind::all) {
      for (Node* term : node.args) rows = select(*term, rows, list);
      return rows;
    }
    if (node.uses == 1 && node.kind == Node::Kind::any) {
      Selection pending = rows;
      for (Node* term : node.args) {
        pending = without(pending, select(*term, pending, node.taken.room_for(rows)), node.pending.room_for(rows));
      }
      return without(rows, pending, list);
    }
    if (node.uses == 1 && node.predicate != nullptr) {
      gather_inputs(node, rows);
      try {
        return chosen_from(rows, list, node.predicate->select(node.inputs, rows, list, arena_));
      } catch (const BadRecord& error) {
        blame(node, error);
      }
    }
    const Vector values = evaluate(node, rows);
    return filter(rows, list, [values](size_t row) { return values[row].is_true(); });
  }

  /// `some` were chosen from `rows`.
  Selection without(Selection rows, Selection some, uint32_t* list) {
    if (some.size == rows.size) return {list, 0};
    is_among_.assign(count_, 0);
    uint8_t* const is_among = is_among_.data();
    for (size_t i = 0; i < some.size; ++i) is_among[some.list[i]] = 1;
    return filter(rows, list, [is_among](size_t row) { return is_among[row] == 0; });
  }

  void compute_missing(Node& node, Selection rows) {
    if (node.batch != batch_) {
      node.batch = batch_;
      node.is_complete = false;
      node.has_result.clear();
    }
    if (node.is_complete) return;
    if (!node.has_result.empty()) {
      const uint8_t* const known = node.has_result.data();
      rows = filter(rows, node.missing.room_for(rows), [known](size_t row) { return known[row] == 0; });
    }
    compute(node, rows);
    node.is_complete = rows.list == nullptr && rows.size == count_;
    if (node.is_complete) return;
    node.has_result.resize(count_);
    uint8_t* const known = node.has_result.data();
    for (size_t i = 0; i < rows.size; ++i) known[rows[i]] = 1;
  }

  void compute(Node& node, Selection rows) {
    if (rows.size == 0) return;
    if (node.kind == Node::Kind::choice) return compute_choice(node, rows);
    if (node.kind == Node::Kind::coalesce) return compute_coalesce(node, rows);
    if (node.kind != Node::Kind::kernel) return compute_logic(node, rows);
    gather_inputs(node, rows);
    try {
      node.kernel->apply(node.inputs, rows, node.results.data(), arena_);
    } catch (const BadRecord& error) {
      blame(node, error);
    }
  }

  void gather_inputs(Node& node, Selection rows) {
    for (const size_t i : node.varying) node.inputs[i] = evaluate(*node.args[i], rows);
  }

  void compute_logic(Node& node, Selection rows) {
    const bool decisive = node.kind == Node::Kind::any;
    const Cell neutral = Cell::of_integer(decisive ? 0 : 1);
    Cell* const results = node.results.data();
    copy_rows({&neutral, 0}, rows, results);
    for (Node* term : node.args) {
      const Vector values = evaluate(*term, rows);
      rows = filter(rows, node.pending.room_for(rows), [=](size_t row) {
        const Cell value = values[row];
        // In words, since no branch on these could be predicted.
        const auto decides = static_cast<uint64_t>(value.high == 0) & (value.low ^ neutral.low);
        const uint64_t keeps = (decides | static_cast<uint64_t>(value.is_null())) - 1;
        results[row] = {(results[row].low & keeps) | (value.low & ~keeps),
                        (results[row].high & static_cast<int64_t>(keeps)) | value.high};
        return decides == 0;
      });
    }
  }

  void compute_choice(Node& node, Selection rows) {
    for (size_t i = 0; i + 1 < node.args.size() && rows.size > 0; i += 2) {
      const Selection taken = select(*node.args[i], rows, node.taken.room_for(rows));
      if (taken.size == 0) continue;
      copy_rows(evaluate(*node.args[i + 1], taken), taken, node.results.data());
      rows = without(rows, taken, node.pending.room_for(rows));
    }
    copy_rows(evaluate(*node.args.back(), rows), rows, node.results.data());
  }

  void compute_coalesce(Node& node, Selection rows) {
    Cell* const results = node.results.data();
    for (Node* arg : node.args) {
      const Vector values = evaluate(*arg, rows);
      rows =
          filter(rows, node.pending.room_for(rows), [=](size_t row) { return (results[row] = values[row]).is_null(); });
    }
  }

  /// The nodes and their kernels point into these.
  Exprs expressions_;
  std::deque<Node> nodes_;
  std::vector<Node*> roots_;
  std::vector<RowList> chosen_;
  size_t width_;

  const Cell* records_ = nullptr;
  size_t count_ = 0;
  uint64_t batch_ = 0;
  std::vector<uint8_t> is_among_;
  StringArena arena_;
};

Evaluator::Evaluator(const Exprs& expressions, const Attributes& columns, size_t width)
    : program_(std::make_unique<Program>(expressions, columns, width)) {}
Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

void Evaluator::begin(const Cell* records, size_t count) { program_->begin(records, count); }
Vector Evaluator::evaluate(size_t expression, Selection rows) { return program_->evaluate(expression, rows); }
Selection Evaluator::select(size_t expression, Selection rows) { return program_->select(expression, rows); }

Constant evaluate_constant(const ExprPtr& expr) {
  if (expr->is_constant()) return expr->value;
  Evaluator evaluator({expr}, {}, 1);
  const Cell record = Cell::null();
  evaluator.begin(&record, 1);
  return {expr->type, evaluator.evaluate(0, Selection::all(1))[0]};
}

}  // namespace millrace::sql
