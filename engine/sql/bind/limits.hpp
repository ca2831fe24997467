#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

#include <unordered_map>
#include <unordered_set>

namespace millrace::sql::bind {

/// Keeps one statement's plan small enough for the passes that recurse over it, and that visit an expression as often
/// as it is shared. Past a limit, each method throws GraphError without a position.
class Limits {
 public:
  /// One more level of the binder's own recursion.
  class Level {
   public:
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    friend class Limits;
    explicit Level(size_t& depth) : depth_(depth) { ++depth_; }

    size_t& depth_;
  };

  Level enter_expression();
  Level enter_query();
  /// Around each binding of a definition. The expressions of all but its first count towards a limit.
  Level enter_definition(const void* definition);

  /// These give their argument back, and look only at what they have not seen before.
  ExprPtr check(ExprPtr expr);
  RelPtr check(RelPtr rel);
  static void check_width(size_t columns);
  static void check(const Type& type);

 private:
  struct Shape {
    size_t height = 1;
    size_t size = 1;
  };

  Shape measure(const ExprPtr& expr);
  size_t measure(const RelPtr& rel);

  size_t expression_depth_ = 0;
  size_t query_depth_ = 0;
  size_t first_uses_ = 0;
  size_t later_uses_ = 0;
  size_t repeated_terms_ = 0;
  size_t columns_ = 0;
  std::unordered_set<const void*> definitions_;
  std::unordered_map<ExprPtr, Shape> shapes_;
  std::unordered_map<RelPtr, size_t> heights_;
};

}  // namespace millrace::sql::bind
