#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/characters.hpp>
#include <millrace/engine/sql/functions/items.hpp>
#include <millrace/engine/sql/functions/like.hpp>
#include <millrace/engine/text/pattern.hpp>

#include <algorithm>

// LIKE, SIMILAR TO and regular expressions.

namespace millrace::sql {

namespace {

using enum TypeId;

/// A pattern may come from a row, so that its faults are the row's.
template <class Action>
auto as_bad_record(Action action) {
  try {
    return action();
  } catch (const PatternError& error) {
    throw BadRecord(error.what());
  }
}

struct Regex : Pattern {
  explicit Regex(std::string_view text) : Pattern(as_bad_record([&] { return Pattern(text); })) {}

  size_t checked_group(int64_t number) const {
    if (number < 0) refuse("groups count from 0");
    return as_bad_record([&] { return group(static_cast<size_t>(number)); });
  }
};
using PreparedRegex = Prepared<Regex, 1>;

struct Like : LikePattern {
  using LikePattern::LikePattern;
  bool test(const Arguments& in) const { return matches(in.text(0)); }
};

class LikeIgnoringCase {
 public:
  LikeIgnoringCase(std::string_view pattern, std::string_view escape) : pattern_(lowered(pattern, escape), escape) {}
  bool test(const Arguments& in) const {
    const std::string_view text = change_case(in.text(0), LetterCase::lower, in.arena);
    const bool matches = pattern_.matches(text);
    in.arena.give_back(text.size());
    return matches;
  }

 private:
  static std::string lowered(std::string_view pattern, std::string_view escape) {
    StringArena arena;
    if (change_case(escape, LetterCase::lower, arena) != change_case(escape, LetterCase::upper, arena)) {
      refuse("a letter cannot be the ESCAPE where case is ignored");
    }
    return std::string(change_case(pattern, LetterCase::lower, arena));
  }

  LikePattern pattern_;
};

struct Similar : Regex {
  Similar(std::string_view pattern, std::string_view escape) : Regex(similar_to_regex(pattern, escape)) {}
  bool test(const Arguments& in) const { return static_cast<bool>(match(in.text(0))); }
};

/// Of (text, pattern[, escape]).
template <class Matcher>
class Matching {
 public:
  static void check(const Expr& call) {
    const Cell* const pattern = constant_argument(call, 1);
    const Cell* const escape = constant_argument(call, 2);
    if (pattern != nullptr && (escape != nullptr || call.args.size() == 2)) {
      [[maybe_unused]] const Matcher matcher(pattern->text(), escape != nullptr ? escape->text() : "");
    }
  }

  explicit Matching(const Expr& call) : is_fixed_(call.args[1]->is_constant() && call.args.back()->is_constant()) {}

  Cell operator()(const Arguments& in) {
    if (!matcher_ || (!is_fixed_ && (in.text(1) != pattern_ || in.text_or(2, "") != escape_))) [[unlikely]] {
      pattern_ = in.text(1);
      escape_ = in.text_or(2, "");
      matcher_.emplace(in.text(1), in.text_or(2, ""));
    }
    return boolean_cell(matcher_->test(in));
  }

 private:
  bool is_fixed_;
  std::string pattern_;
  std::string escape_;
  std::optional<Matcher> matcher_;
};

struct RegexContains : PreparedRegex {
  Cell operator()(const Arguments& in) { return boolean_cell(static_cast<bool>(get(in).find(in.text(0)))); }
};

struct RegexCount : PreparedRegex {
  Cell operator()(const Arguments& in) { return count_cell(count_matches(get(in), in.text(0))); }

  static size_t count_matches(const Regex& regex, std::string_view text) {
    size_t count = 0;
    for (Matches matches = regex.find_all(text); matches.next();) ++count;
    return count;
  }
};

Cell group_of(const Match& match, size_t group) {
  return match && match.has(group) ? Cell::of_text(match[group]) : Cell::null();
}

void check_group(const Expr& call) {
  const Cell* const pattern = constant_argument(call, 1);
  const Cell* const group = constant_argument(call, 2);
  if (pattern != nullptr) Regex(pattern->text()).checked_group(group != nullptr ? group->integer() : 0);
}

struct RegexExtract : PreparedRegex {
  Cell operator()(const Arguments& in) {
    const Regex& regex = get(in);
    return group_of(regex.find(in.text(0)), regex.checked_group(in.integer_or(2, 0)));
  }
};

struct RegexExtractAll : PreparedRegex, ItemList {
  Cell operator()(const Arguments& in) {
    const Regex& regex = get(in);
    const size_t group = regex.checked_group(in.integer_or(2, 0));
    clear();
    for (const Match& match : regex.find_all(in.text(0))) add(group_of(match, group));
    return keep(in);
  }
};

void check_replacement(const Expr& call) {
  const Cell* const pattern = constant_argument(call, 1);
  const Cell* const replacement = constant_argument(call, 2);
  if (pattern == nullptr) return;
  as_bad_record([&] { Pattern(pattern->text()).check_replacement(replacement != nullptr ? replacement->text() : ""); });
}

struct RegexReplace : PreparedRegex {
  Cell operator()(const Arguments& in) {
    constexpr size_t kSurelySmall = size_t{1} << 20;
    const Regex& regex = get(in);
    const std::string_view text = in.text(0);
    const std::string_view replacement = in.text_or(2, "");
    if (Int128{text.size()} * replacement.size() > kSurelySmall) {
      check_size(Int128{text.size()} * std::count(replacement.begin(), replacement.end(), '$'));
      check_size(Int128{RegexCount::count_matches(regex, text)} * replacement.size());
    }
    return in.keep(as_bad_record([&] { return regex.replace_all(text, replacement); }));
  }
};

/// A pattern that is a constant has been checked by then.
template <class Matcher>
ExprPtr resolve_matching(std::string_view name, Exprs& args) {
  for (ExprPtr& arg : args) {
    if (!can_coerce(*arg, varchar)) return nullptr;
    arg = coerce(arg, varchar);
  }
  const bool is_safe = name != "SIMILAR TO" && args[1]->is_constant() && args.back()->is_constant();
  ExprPtr result = make_call(name, boolean, args, predicate<Matching<Matcher>>, is_safe ? kNeverFails : kMayFail);
  check_constants(*result, Matching<Matcher>::check);
  return result;
}

ExprPtr resolve_extract_all(std::string_view name, Exprs& args) {
  for (size_t i = 0; i < args.size(); ++i) args[i] = coerce(args[i], i < 2 ? varchar : bigint);
  ExprPtr result = make_call(name, Type::array(varchar), args, kernel<RegexExtractAll>, kMayFail);
  check_constants(*result, check_group);
  return result;
}

constexpr Rule kRules[] = {
    {"LIKE", 2, 3, resolve_matching<Like>, "a text and a pattern"},
    {"ILIKE", 2, 3, resolve_matching<LikeIgnoringCase>, "a text and a pattern"},
    {"SIMILAR TO", 2, 3, resolve_matching<Similar>, "a text and a pattern"},
    {"REGEXP_EXTRACT_ALL", 2, 3, resolve_extract_all, "a text, a pattern, and perhaps a group's number"},
};

constexpr Signature kSignatures[] = {
    {"REGEXP_LIKE", boolean, {varchar, varchar}, kernel<RegexContains>, kMayFail, 0, PreparedRegex::check},
    {"REGEXP_COUNT", bigint, {varchar, varchar}, kernel<RegexCount>, kMayFail, 0, PreparedRegex::check},
    {"REGEXP_EXTRACT", varchar, {varchar, varchar, bigint}, kernel<RegexExtract>, kMayFail, 1, check_group},
    {"REGEXP_REPLACE", varchar, {varchar, varchar, varchar}, kernel<RegexReplace>, kMayFail, 1, check_replacement},
};

constexpr Alias kAliases[] = {{"REGEXP_CONTAINS", "REGEXP_LIKE"}, {"REGEXP", "REGEXP_LIKE"}};

}  // namespace

Family pattern_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
