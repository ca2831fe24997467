#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/functions/like.hpp>

#include <doctest/doctest.h>

#include <random>

namespace millrace::sql {
namespace {

using Rows = std::vector<uint32_t>;

/// Gives its argument, and notes the rows that it is asked for.
class Spy final : public Kernel {
 public:
  explicit Spy(Rows& seen) : seen_(seen) {}
  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& /*arena*/) override {
    for (size_t i = 0; i < rows.size; ++i) results[seen_.emplace_back(rows[i])] = args[0][rows[i]];
  }

 private:
  Rows& seen_;
};

/// Six records of one column, x, which counts from 0.
struct Fixture {
  Fixture() {
    for (int i = 0; i < 6; ++i) records.push_back(Cell::of_integer(i));
  }

  ExprPtr spy(bool is_deterministic = true) {
    const Function function{.name = "SPY", .is_deterministic = is_deterministic, .make_kernel = [this](const Expr&) {
                              return std::make_unique<Spy>(seen);
                            }};
    return std::make_shared<Expr>(
        Expr{.kind = Expr::Kind::call, .type = x->type, .function = std::make_shared<Function>(function), .args = {x}});
  }
  Evaluator start(const Exprs& expressions) const {
    Evaluator evaluator(expressions, {column}, 1);
    evaluator.begin(records.data(), records.size());
    return evaluator;
  }

  Attribute column = Attribute::make("x", TypeId::bigint);
  ExprPtr x = reference(column);
  std::vector<Cell> records;
  Selection all = Selection::all(6);
  Rows seen;
};

ExprPtr with(std::string_view name, const ExprPtr& left, int64_t right) {
  return call(name, {left, bigint_constant(right)});
}

Rows listed(Selection selection) {
  Rows rows;
  for (size_t i = 0; i < selection.size; ++i) rows.push_back(static_cast<uint32_t>(selection[i]));
  return rows;
}

bool plain_like(std::u32string_view text, std::u32string_view pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '%')
    return plain_like(text, pattern.substr(1)) || (!text.empty() && plain_like(text.substr(1), pattern));
  return !text.empty() && (pattern[0] == '_' || pattern[0] == text[0]) && plain_like(text.substr(1), pattern.substr(1));
}

}  // namespace

TEST_CASE("what a function prepares from an argument outlives the row that named it") {
  const Attribute column = Attribute::make("x", TypeId::varchar);
  const ExprPtr x = reference(column);
  const ExprPtr noon = cast(text_constant("2024-05-01 12:00:00"), TypeId::timestamp);
  struct Case {
    ExprPtr expr;
    std::string argument;
    std::string_view result;
  };
  const std::array cases{
      Case{call("TRANSLATE", {text_constant("abc"), x, text_constant("12")}), "ca", "2b1"},
      Case{call("TRANSLATE", {text_constant("abc"), text_constant("ca"), x}), "é2", "2bé"},
      Case{call("REGEXP_EXTRACT", {text_constant("abc"), x}), "b.", "bc"},
      Case{call("JSON_VALUE", {text_constant(R"({"key": "found"})"), x}), "$.key", "found"},
      Case{call("DATE_FORMAT", {noon, x}), "'at' HH", "at 12"},
      Case{call("DATE_FORMAT", {call("AT TIME ZONE", {noon, x}), text_constant("HH")}), "+02:00", "14"},
  };
  for (const Case& one : cases) {
    CAPTURE(one.argument);
    Evaluator evaluator({one.expr}, {column}, 1);
    std::array<Encoder, 2> batches;
    for (Encoder& batch : batches) {
      batch.raw(one.argument);
      const Cell record = Cell::of_text(batch.view());
      evaluator.begin(&record, 1);
      CHECK(evaluator.evaluate(0, Selection::all(1))[0].text() == one.result);
      batch.clear();
      batch.raw(std::string(one.argument.size(), '?'));
    }
  }
}

TEST_CASE_FIXTURE(Fixture, "a common subexpression is computed once for each row that needs it, in each batch") {
  Evaluator evaluator = start({call("OR", {with("<", x, 2), with(">", spy(), 3)}), with("+", spy(), 10)});
  const Selection chosen = evaluator.select(0, all);
  CHECK(listed(chosen) == Rows{0, 1, 4, 5});
  const Vector sums = evaluator.evaluate(1, chosen);
  CHECK(sums[1].integer() == 11);
  CHECK(sums[5].integer() == 15);
  CHECK(seen == Rows{2, 3, 4, 5, 0, 1});

  evaluator.begin(&records[3], 1);
  CHECK(evaluator.evaluate(1, Selection::all(1))[0].integer() == 13);
}

TEST_CASE_FIXTURE(Fixture, "calls that are not deterministic are not shared") {
  start({call("+", {spy(false), spy(false)})}).evaluate(0, Selection::all(2));
  CHECK(seen == Rows{0, 1, 0, 1});
}

TEST_CASE_FIXTURE(Fixture, "a guard keeps rows from what follows it") {
  const ExprPtr odd = with("=", with("MOD", x, 2), 1);
  for (const ExprPtr& guarded : {call("AND", {odd, with(">", spy(), 0)}), call("CASE", {odd, spy(), x}),
                                 call("OR", {call("NOT", {odd}), with(">", spy(), 0)}),
                                 call("COALESCE", {with("NULLIF", with("MOD", x, 2), 1), spy()})}) {
    seen.clear();
    start({guarded}).evaluate(0, all);
    CHECK(seen == Rows{1, 3, 5});
  }
}

TEST_CASE_FIXTURE(Fixture, "columns and constants are not copied") {
  Evaluator evaluator = start({x, bigint_constant(1)});
  CHECK(evaluator.evaluate(0, all).cells == records.data());
  CHECK(evaluator.evaluate(1, all).stride == 0);
}

TEST_CASE_FIXTURE(Fixture, "after a bad row, the others can still be evaluated") {
  const ExprPtr quotient = call("/", {bigint_constant(6), with("-", x, 3)});
  Evaluator evaluator = start({call("+", {quotient, quotient})});
  CHECK_THROWS_WITH_AS(evaluator.evaluate(0, all), "6 / (x - 3): division by zero", BadRecord);
  const Rows others{5, 0};
  const Vector sums = evaluator.evaluate(0, Selection::of(others));
  CHECK(sums[5].integer() == 6);
  CHECK(sums[0].integer() == -4);
}

TEST_CASE_FIXTURE(Fixture, "IN takes many constants") {
  Exprs args{x};
  for (int64_t i = 1; i < 20'000; ++i) args.push_back(bigint_constant(i % 2 == 0 ? i : i << 40));
  Evaluator evaluator = start({call("IN", args)});
  CHECK(listed(evaluator.select(0, all)) == Rows{2, 4});
}

TEST_CASE_FIXTURE(Fixture, "an expression reads as SQL") {
  const ExprPtr text = cast(with("*", with("+", x, 1), 2), TypeId::varchar);
  const ExprPtr condition =
      call("AND", {call("LIKE", {text, text_constant("it's%")}), call("NOT", {call("IS NULL", {x})})});
  CHECK(to_string(*condition) == "CAST((x + 1) * 2 AS VARCHAR) LIKE 'it''s%' AND NOT (x IS NULL)");
}

TEST_CASE("LIKE agrees with a matcher that tries everything") {
  std::mt19937 random(1);
  const auto word = [&](size_t alphabet, std::string& utf8) {
    std::u32string characters;
    for (size_t left = random() % 8; left > 0; --left) {
      const size_t i = random() % alphabet;
      characters += U"aaé%%_"[i];
      utf8 += std::array{"a", "a", "é", "%", "%", "_"}.at(i);
    }
    return characters;
  };
  size_t matches = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string text;
    std::string pattern;
    const std::u32string characters = word(3, text);
    const bool expected = plain_like(characters, word(6, pattern));
    REQUIRE_MESSAGE(LikePattern(pattern, "").matches(text) == expected, text, " LIKE ", pattern);
    matches += expected ? 1 : 0;
  }
  CHECK(matches > 2000);
}

}  // namespace millrace::sql
