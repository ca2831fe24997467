#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/time_pattern.hpp>

// Times to and from text by a pattern.

namespace millrace::sql {

namespace {

using enum TypeId;
using PreparedPattern = Prepared<TimePattern, 1>;

/// Neighbouring rows mostly have the same text, and then share it.
class Format : PreparedPattern {
 public:
  void forget() { span_ = 0; }

  Cell operator()(const Arguments& in) {
    if (in[0].low - start_ >= span_) [[unlikely]]
      format(in);
    return text_;
  }

 private:
  [[gnu::noinline]] void format(const Arguments& in) {
    const TimePattern& pattern = get(in);
    pattern.write(in.integer(0), in.scratch());
    text_ = in.keep(in.buffer.view());
    start_ = in[0].low - static_cast<uint64_t>(floor_mod(in.integer(0), pattern.resolution()));
    span_ = in.is_constant(1) ? static_cast<uint64_t>(pattern.resolution()) : 0;
  }

  uint64_t start_ = 0;
  uint64_t span_ = 0;
  Cell text_{};
};

template <bool kMustSucceed>
struct Parse : PreparedPattern {
  Cell operator()(const Arguments& in) {
    if (const auto micros = get(in).read(in.text(0))) return Cell::of_integer(*micros);
    if (kMustSucceed) refuse_text(in.text(0), "does not fit the pattern; TRY_TO_TIMESTAMP gives NULL for such text");
    return Cell::null();
  }
};

ExprPtr resolve_without_pattern(std::string_view name, Exprs& args) {
  if (args[0]->type.is_number()) return call("TIMESTAMP_SECONDS", args);
  return name == "TO_TIMESTAMP" ? cast(args[0], timestamp) : try_cast(args[0], timestamp);
}

ExprPtr resolve_by_timestamp(std::string_view name, Exprs& args) {
  if (args[0]->type.is_number()) return nullptr;
  const ExprPtr parsed = call("TO_TIMESTAMP", args);
  return name == "TO_DATE" ? cast(parsed, date) : call("UNIX_SECONDS", {parsed});
}

ExprPtr resolve_from_unix_time(std::string_view /*name*/, Exprs& args) {
  return call("DATE_FORMAT",
              {call("TIMESTAMP_SECONDS", {args[0]}), args.size() > 1 ? args[1] : text_constant("yyyy-MM-dd HH:mm:ss")});
}

ExprPtr resolve_name(std::string_view name, Exprs& args) {
  return call("DATE_FORMAT", {args[0], text_constant(name == "DAYNAME" ? "EEEE" : "MMMM")});
}

ExprPtr resolve_format(std::string_view name, Exprs& args) {
  if (!can_coerce(*args[0], timestamp) || !can_coerce(*args[1], varchar)) return nullptr;
  ExprPtr result = make_call(name, varchar, {coerce(args[0], timestamp), coerce(args[1], varchar)}, kernel<Format>,
                             args[1]->is_constant() ? kNeverFails : kMayFail);
  check_constants(*result, PreparedPattern::check);
  return result;
}

constexpr Rule kRules[] = {
    {"DATE_FORMAT", 2, 2, resolve_format, "a timestamp and a pattern"},
    {"TO_TIMESTAMP", 1, 1, resolve_without_pattern, "a text, or seconds since 1970"},
    {"TRY_TO_TIMESTAMP", 1, 1, resolve_without_pattern, "a text"},
    {"TO_DATE", 1, 2, resolve_by_timestamp, "a text, and perhaps a pattern"},
    {"UNIX_TIMESTAMP", 1, 2, resolve_by_timestamp, "a timestamp, or a text and perhaps a pattern"},
    {"FROM_UNIXTIME", 1, 2, resolve_from_unix_time, "seconds since 1970, and perhaps a pattern"},
    {"DAYNAME", 1, 1, resolve_name, "a date"},
    {"MONTHNAME", 1, 1, resolve_name, "a date"},
};

constexpr Signature kSignatures[] = {
    {"TO_TIMESTAMP", timestamp, {varchar, varchar}, kernel<Parse<true>>, kMayFail, 0, PreparedPattern::check},
    {"TRY_TO_TIMESTAMP", timestamp, {varchar, varchar}, kernel<Parse<false>>, kMayFail, 0, PreparedPattern::check},
};

}  // namespace

Family time_format_functions() { return {.rules = kRules, .signatures = kSignatures}; }

}  // namespace millrace::sql
