#include <millrace/engine/sql/bind/limits.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

constexpr size_t kMaxExpressionDepth = 500;
constexpr size_t kMaxExpressionSize = 2'000'000;
constexpr size_t kMaxRepeatedTerms = 500'000;
constexpr size_t kMaxQueryDepth = 200;
constexpr size_t kMaxPlanDepth = 400;
constexpr size_t kMaxOperations = 10'000;
constexpr size_t kMaxWidth = 20'000;
constexpr size_t kMaxColumns = 1'000'000;
constexpr size_t kMaxTypeDepth = 200;

void require(size_t amount, size_t limit, std::string_view complaint) {
  if (amount > limit) throw GraphError(fmt::format(fmt::runtime(complaint), limit));
}

void require_expression_depth(size_t depth) {
  require(depth, kMaxExpressionDepth, "this expression is more than {} operators deep");
}

void count_parts(const Type& type, size_t depth, size_t& count) {
  require(depth, kMaxTypeDepth, "the type of this is nested more than {} deep");
  require(count += type.parts().size(), kMaxWidth, "the type of this has more than {} parts");
  for (const Column& part : type.parts()) count_parts(part.type, depth + 1, count);
}

}  // namespace

Limits::Level Limits::enter_expression() {
  require_expression_depth(expression_depth_ + 1);
  if (later_uses_ > 0) {
    require(++repeated_terms_, kMaxRepeatedTerms, "views and WITH queries repeat more than {} terms in this statement");
  }
  return Level(expression_depth_);
}

Limits::Level Limits::enter_query() {
  require(query_depth_ + 1, kMaxQueryDepth, "queries, views and set operations are nested more than {} deep");
  return Level(query_depth_);
}

Limits::Level Limits::enter_definition(const void* definition) {
  return Level(definitions_.insert(definition).second ? first_uses_ : later_uses_);
}

void Limits::check_width(size_t columns) { require(columns, kMaxWidth, "this has more than {} columns"); }

void Limits::check(const Type& type) {
  size_t count = 0;
  count_parts(type, 0, count);
}

ExprPtr Limits::check(ExprPtr expr) {
  measure(expr);
  return expr;
}

RelPtr Limits::check(RelPtr rel) {
  measure(rel);
  return rel;
}

Limits::Shape Limits::measure(const ExprPtr& expr) {
  Shape shape;
  if (expr->args.empty()) return shape;
  if (const auto known = shapes_.find(expr); known != shapes_.end()) return known->second;
  for (const ExprPtr& arg : expr->args) {
    const Shape inner = measure(arg);
    shape = {std::max(shape.height, inner.height + 1), shape.size + inner.size};
  }
  require_expression_depth(shape.height);
  require(shape.size, kMaxExpressionSize, "written out, this expression has more than {} terms");
  check(expr->type);
  return shapes_[expr] = shape;
}

size_t Limits::measure(const RelPtr& rel) {
  if (const auto known = heights_.find(rel); known != heights_.end()) return known->second;
  size_t height = 1;
  for (const RelPtr& input : rel->inputs) height = std::max(height, measure(input) + 1);
  require(height, kMaxPlanDepth, "the plan of this query is more than {} operations deep");
  require(heights_.size() + 1, kMaxOperations,
          "the plan has more than {} operations, counting a view or a WITH query each time that it is used");
  check_width(rel->columns.size());
  require(columns_ += rel->columns.size(), kMaxColumns, "the operations of the plan have more than {} columns in all");
  return heights_[rel] = height;
}

}  // namespace millrace::sql::bind
