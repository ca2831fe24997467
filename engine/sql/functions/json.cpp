#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/json_path.hpp>

namespace millrace::sql {

namespace {

using enum TypeId;
using Found = JsonFinder::Found;
using PreparedPath = Prepared<JsonPath, 1>;

/// JSON_VALUE and JSON_QUERY.
template <Found kWanted>
struct Extract : PreparedPath, JsonFinder {
  Cell operator()(const Arguments& in) {
    return find(in.text(0), get(in), in.scratch()) == kWanted ? in.keep(in.buffer.view()) : Cell::null();
  }
};

/// JSON_EXISTS, and without a path IS JSON.
class Exists : PreparedPath, JsonFinder {
 public:
  Cell operator()(const Arguments& in) {
    return boolean_cell(find(in.text(0), in.size() > 1 ? get(in) : root_, in.scratch()) != Found::nothing);
  }

 private:
  JsonPath root_{"$"};
};

class ToJson {
 public:
  explicit ToJson(const Expr& call) : layout_(cell_layout(call.args[0]->type)) {}

  Cell operator()(const Arguments& in) const {
    write_json(layout_, &in[0], in.scratch());
    check_size(in.buffer.size());
    return in.keep(in.buffer.view());
  }

 private:
  Layout layout_;
};

// The values of these two are JSON already.

Cell json_object(const Arguments& in) {
  Encoder& out = in.scratch();
  out.byte('{');
  for (size_t i = 0; i < in.size(); i += 2) {
    if (in[i].is_null()) refuse("a key cannot be NULL");
    if (i > 0) out.byte(',');
    write_json_string(in.text(i), out);
    out.byte(':');
    out.raw(in[i + 1].is_null() ? "null" : in.text(i + 1));
    check_size(out.size());
  }
  out.byte('}');
  return in.keep(out.view());
}

Cell json_array(const Arguments& in) {
  Encoder& out = in.scratch();
  out.byte('[');
  for (size_t i = 0; i < in.size(); ++i) {
    if (in[i].is_null()) continue;
    if (out.size() > 1) out.byte(',');
    out.raw(in.text(i));
    check_size(out.size());
  }
  out.byte(']');
  return in.keep(out.view());
}

ExprPtr as_json(const ExprPtr& value) {
  for (const std::string_view maker : {"JSON_OBJECT", "JSON_ARRAY", "JSON_QUERY", "TO_JSON"}) {
    if (value->is_call(maker)) return value;
  }
  const bool is_interval = value->type == interval || value->type == month_interval;
  return make_call("TO_JSON", varchar, {is_interval ? cast(value, varchar) : value}, kernel<ToJson>, kNeverFails);
}

ExprPtr resolve_to_json(std::string_view /*name*/, Exprs& args) { return as_json(args[0]); }

ExprPtr resolve_object(std::string_view name, Exprs& args) {
  if (args.size() % 2 != 0) return nullptr;
  for (size_t i = 0; i < args.size(); ++i) args[i] = i % 2 == 0 ? coerce(args[i], varchar) : as_json(args[i]);
  return make_call(name, varchar, args, kPlain<json_object>, kTakesNull);
}

ExprPtr resolve_array(std::string_view name, Exprs& args) {
  for (ExprPtr& arg : args) arg = as_json(arg);
  return make_call(name, varchar, args, kPlain<json_array>, kTotal);
}

constexpr Rule kRules[] = {
    {"TO_JSON", 1, 1, resolve_to_json, "one value"},
    {"JSON_OBJECT", 0, Rule::kMany, resolve_object, "keys and values in turn"},
    {"JSON_ARRAY", 0, Rule::kMany, resolve_array, "values"},
};

constexpr Signature kSignatures[] = {
    {"JSON_VALUE", varchar, {varchar, varchar}, kernel<Extract<Found::scalar>>, kMayFail, 0, PreparedPath::check},
    {"JSON_QUERY", varchar, {varchar, varchar}, kernel<Extract<Found::container>>, kMayFail, 0, PreparedPath::check},
    {"JSON_EXISTS", boolean, {varchar, varchar}, kernel<Exists>, kMayFail, 0, PreparedPath::check},
    {"IS JSON", boolean, {varchar}, kernel<Exists>, kMayFail},
};

constexpr Alias kAliases[] = {{"JSON_STRING", "TO_JSON"}};

}  // namespace

Family json_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
