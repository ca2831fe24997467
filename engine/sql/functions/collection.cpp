#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/items.hpp>

#include <algorithm>

// Arrays, maps and rows.

namespace millrace::sql {

namespace {

using enum TypeId;

Cell construct(const Arguments& in) {
  const std::span<Cell> items = allocate_cells(in.size(), in.arena);
  for (size_t i = 0; i < items.size(); ++i) items[i] = in[i];
  return Cell::of_items(items);
}

class Field {
 public:
  explicit Field(const Expr& call) : position_(call.args[1]->value.cell().low) {}
  Cell operator()(Cell fields) const { return fields.items()[position_]; }

 private:
  size_t position_;
};

Cell array_item(Cell items, Cell index) {
  return index.low - 1 < items.items().size() ? items.items()[index.low - 1] : Cell::null();
}

/// Where the second argument is among every `step`-th item of the first. Their number if nowhere.
size_t find_item(const Arguments& in, size_t step) {
  const std::span<const Cell> items = in[0].items();
  size_t i = 0;
  while (i < items.size() && compare(in.type(1), items[i], in[1]) != 0) i += step;
  return i;
}

Cell map_item(const Arguments& in) {
  const size_t i = find_item(in, 2);
  return i < in[0].items().size() ? in[0].items()[i + 1] : Cell::null();
}

size_t cells_per_entry(const Arguments& in) { return in.type(0).parts().size(); }
Cell cardinality(const Arguments& in) { return count_cell(in[0].items().size() / cells_per_entry(in)); }

Cell contains(const Arguments& in) {
  return in[0].is_null() ? in[0] : boolean_cell(find_item(in, cells_per_entry(in)) < in[0].items().size());
}

Cell position(const Arguments& in) { return count_cell((find_item(in, 1) + 1) % (in[0].items().size() + 1)); }

Cell element(Cell items) {
  if (items.items().size() > 1) refuse("the array has more than one item");
  return array_item(items, count_cell(1));
}

template <int kSign>
Cell extreme(const Arguments& in) {
  Cell best = Cell::null();
  for (const Cell& item : in[0].items()) {
    if (!item.is_null() && (best.is_null() || compare(in.call.type, item, best) * kSign > 0)) best = item;
  }
  return best;
}

Cell slice(const Arguments& in) {
  const std::span<const Cell> items = in[0].items();
  const auto size = static_cast<int64_t>(items.size());
  const auto from_start = [&](int64_t index) { return index < 0 ? index + size + 1 : index; };
  const int64_t skipped = std::clamp<int64_t>(from_start(in.integer(1)), 1, size + 1) - 1;
  const int64_t end = std::clamp(from_start(in.integer_or(2, size)), skipped, size);
  return Cell::of_items(items.subspan(static_cast<size_t>(skipped), static_cast<size_t>(end - skipped)));
}

Cell join(const Arguments& in) {
  Encoder& out = in.scratch();
  bool is_first = true;
  for (const Cell& item : in[0].items()) {
    if (item.is_null() && in.size() == 2) continue;
    if (!std::exchange(is_first, false)) out.raw(in.text(1));
    out.raw(item.is_null() ? in.text(2) : item.text());
    check_size(out.size());
  }
  return in.keep(out.view());
}

/// The functions below make their result in a list that starts empty.
template <Cell (*kBuild)(const Arguments&, ItemList&)>
struct Build : ItemList {
  Cell operator()(const Arguments& in) {
    clear();
    return kBuild(in, *this);
  }
};

Cell construct_map(const Arguments& in, ItemList& list) {
  for (size_t i = 0; i < in.size(); ++i) list.add(in[i]);
  return list.keep_as_map(in);
}

Cell concatenate(const Arguments& in, ItemList& list) {
  for (size_t i = 0; i < in.size(); ++i) list.add(in[i].items());
  return list.keep(in);
}

Cell remove_item(const Arguments& in, ItemList& list) {
  if (in[0].is_null()) return in[0];
  for (const Cell& item : in[0].items()) {
    if (compare(in.type(1), item, in[1]) != 0) list.add(item);
  }
  return list.keep(in);
}

Cell distinct(const Arguments& in, ItemList& list) {
  list.add(in[0].items());
  return list.keep_distinct(in);
}

Cell reverse(const Arguments& in, ItemList& list) {
  list.add(in[0].items());
  std::reverse(list.items().begin(), list.items().end());
  return list.keep(in);
}

Cell sort(const Arguments& in, ItemList& list) {
  list.add(in[0].items());
  const int sign = in.integer_or(1, 1) != 0 ? 1 : -1;
  std::sort(list.items().begin(), list.items().end(),
            [&](const Cell& a, const Cell& b) { return compare(in.call.type.item_type(0), a, b) * sign < 0; });
  return list.keep(in);
}

/// Keys, values or entries.
template <size_t kFirst, size_t kCount>
Cell map_parts(const Arguments& in, ItemList& list) {
  const std::span<const Cell> items = in[0].items();
  for (size_t i = kFirst; i < items.size(); i += 2)
    list.add(kCount == 1 ? items[i] : Cell::of_items(items.subspan(i, kCount)));
  return list.keep(in);
}

Cell map_from_arrays(const Arguments& in, ItemList& list) {
  if (in[0].items().size() != in[1].items().size()) refuse("the arrays differ in length");
  for (size_t i = 0; i < in[0].items().size(); ++i) {
    list.add(in[0].items()[i]);
    list.add(in[1].items()[i]);
  }
  return list.keep_as_map(in);
}

/// Whether it is an array or a map, as wanted. A bare NULL becomes one.
bool expect(ExprPtr& arg, TypeId kind) {
  if (arg->type == null) arg = cast(arg, kind == array ? Type::array(null) : Type::map(null, null));
  return arg->type.id() == kind;
}

/// Gives the items or keys of the first argument and the second argument one type.
void unify_with_items(std::string_view name, Exprs& args) {
  const Type collection = args[0]->type;
  Exprs both{reference(Attribute::make("", collection.item_type(0))), args[1]};
  const Type item = unify(name, both);
  args = {cast(args[0], collection.id() == map ? Type::map(item, collection.item_type(1)) : Type::array(item)),
          both[1]};
}

ExprPtr resolve_array(std::string_view name, Exprs& args) {
  const Type item = unify(name, args);
  return folded(make_call("ARRAY", Type::array(item), args, kPlain<construct>, kTotal));
}

ExprPtr resolve_map(std::string_view name, Exprs& args) {
  if (args.size() % 2 != 0) return nullptr;
  std::array<Exprs, 2> sides;
  for (size_t i = 0; i < args.size(); ++i) sides.at(i % 2).push_back(args[i]);
  const Type type = Type::map(unify(name, sides[0]), unify(name, sides[1]));
  for (size_t i = 0; i < args.size(); ++i) args[i] = sides.at(i % 2)[i / 2];
  return folded(make_call(name, type, args, kernel<Build<construct_map>>, kTakesNull));
}

/// A field that is a column has its name, and any other is called as Calcite would.
ExprPtr resolve_row(std::string_view name, Exprs& args) {
  Columns fields;
  for (const ExprPtr& arg : args) {
    const auto has_name = [&](const Column& field) { return field.name == arg->column.name; };
    const bool is_named = arg->is_column() && !arg->column.name.empty() && !arg->column.name.starts_with("EXPR$") &&
                          std::none_of(fields.begin(), fields.end(), has_name);
    fields.push_back({is_named ? arg->column.name : "EXPR$" + std::to_string(fields.size()), arg->type});
  }
  return make_call(name, Type::row(std::move(fields)), args, kPlain<construct>, kTotal);
}

ExprPtr resolve_field(std::string_view name, Exprs& args) {
  const Cell position = args[1]->value.cell();
  const Type& type = args[0]->type;
  if (type.id() != row || !args[1]->type.is_integer() || position.is_null() || position.low >= type.parts().size())
    return nullptr;
  if (args[0]->is_call("ROW")) return args[0]->args[position.low];
  return make_call(name, type.item_type(position.low), {args[0], cast(args[1], bigint)}, kernel<Field>, kNeverFails);
}

ExprPtr resolve_item(std::string_view name, Exprs& args) {
  if (args[0]->type.id() == map) {
    unify_with_items(name, args);
    return make_call(name, args[0]->type.item_type(1), args, kPlain<map_item>, kNeverFails);
  }
  if (!expect(args[0], array) || !can_coerce(*args[1], bigint)) return nullptr;
  return make_call(name, args[0]->type.item_type(0), {args[0], coerce(args[1], bigint)}, kPlain<array_item>,
                   kNeverFails);
}

ExprPtr resolve_cardinality(std::string_view name, Exprs& args) {
  return expect(args[0], array) || expect(args[0], map)
             ? make_call(name, bigint, args, kPlain<cardinality>, kNeverFails)
             : nullptr;
}

ExprPtr resolve_search(std::string_view name, Exprs& args) {
  if (!expect(args[0], name == "MAP_CONTAINS_KEY" ? map : array)) return nullptr;
  unify_with_items(name, args);
  if (name == "ARRAY_POSITION") return make_call(name, bigint, args, kPlain<position>, kNeverFails);
  if (name == "ARRAY_REMOVE") return make_call(name, args[0]->type, args, kernel<Build<remove_item>>, kTotal);
  if (name == "ARRAY_APPEND") return call("ARRAY_CONCAT", {args[0], call("ARRAY", {args[1]})});
  if (name == "ARRAY_PREPEND") return call("ARRAY_CONCAT", {call("ARRAY", {args[1]}), args[0]});
  return make_call(name, boolean, args, kPlain<contains>, kTotal);
}

ExprPtr resolve_concat(std::string_view name, Exprs& args) {
  for (ExprPtr& arg : args) {
    if (!expect(arg, array)) return nullptr;
  }
  const Type type = unify(name, args);
  return make_call(name, type, args, kernel<Build<concatenate>>, kNeverFails);
}

ExprPtr resolve_one_item(std::string_view name, Exprs& args) {
  if (!expect(args[0], array)) return nullptr;
  const Type& item = args[0]->type.item_type(0);
  if (name == "ELEMENT") return make_call(name, item, args, kPlain<element>, kMayFail);
  return make_call(name, item, args, name == "ARRAY_MAX" ? kPlain<extreme<1>> : kPlain<extreme<-1>>, kNeverFails);
}

/// An array, and perhaps more arguments of type `kOthers`.
template <KernelMaker kKernel, TypeId kOthers = null>
ExprPtr resolve_reshape(std::string_view name, Exprs& args) {
  if (!expect(args[0], array)) return nullptr;
  for (size_t i = 1; i < args.size(); ++i) args[i] = coerce(args[i], kOthers);
  if (kOthers == varchar) args[0] = cast(args[0], Type::array(varchar));
  return make_call(name, kOthers == varchar ? varchar : args[0]->type, args, kKernel, kNeverFails);
}

ExprPtr resolve_map_parts(std::string_view name, Exprs& args) {
  if (!expect(args[0], map)) return nullptr;
  const Type& type = args[0]->type;
  if (name == "MAP_KEYS")
    return make_call(name, Type::array(type.item_type(0)), args, kernel<Build<map_parts<0, 1>>>, kNeverFails);
  if (name == "MAP_VALUES")
    return make_call(name, Type::array(type.item_type(1)), args, kernel<Build<map_parts<1, 1>>>, kNeverFails);
  return make_call(name, Type::array(Type::row(type.parts())), args, kernel<Build<map_parts<0, 2>>>, kNeverFails);
}

ExprPtr resolve_map_from_arrays(std::string_view name, Exprs& args) {
  if (!expect(args[0], array) || !expect(args[1], array)) return nullptr;
  const Type type = Type::map(args[0]->type.item_type(0), args[1]->type.item_type(0));
  return make_call(name, type, args, kernel<Build<map_from_arrays>>, kMayFail);
}

constexpr Rule kRules[] = {
    {"ARRAY", 0, Rule::kMany, resolve_array, "items"},
    {"MAP", 0, Rule::kMany, resolve_map, "keys and values in turn"},
    {"ROW", 1, Rule::kMany, resolve_row, "one field or more"},
    {"FIELD", 2, 2, resolve_field, "a row and the position of one of its fields"},
    {"ITEM", 2, 2, resolve_item, "an array and a position, or a map and a key"},
    {"CARDINALITY", 1, 1, resolve_cardinality, "an array or a map"},
    {"ELEMENT", 1, 1, resolve_one_item, "an array"},
    {"ARRAY_MIN", 1, 1, resolve_one_item, "an array"},
    {"ARRAY_MAX", 1, 1, resolve_one_item, "an array"},
    {"ARRAY_CONTAINS", 2, 2, resolve_search, "an array and an item"},
    {"ARRAY_POSITION", 2, 2, resolve_search, "an array and an item"},
    {"ARRAY_REMOVE", 2, 2, resolve_search, "an array and an item"},
    {"ARRAY_APPEND", 2, 2, resolve_search, "an array and an item"},
    {"ARRAY_PREPEND", 2, 2, resolve_search, "an array and an item"},
    {"ARRAY_CONCAT", 1, Rule::kMany, resolve_concat, "arrays"},
    {"||", 2, 2, resolve_concat, "two arrays"},
    {"ARRAY_DISTINCT", 1, 1, resolve_reshape<kernel<Build<distinct>>>, "an array"},
    {"ARRAY_REVERSE", 1, 1, resolve_reshape<kernel<Build<reverse>>>, "an array"},
    {"ARRAY_SORT", 1, 2, resolve_reshape<kernel<Build<sort>>, boolean>, "an array, and perhaps whether to ascend"},
    {"ARRAY_SLICE", 2, 3, resolve_reshape<kPlain<slice>, bigint>, "an array, a first position and perhaps a last"},
    {"ARRAY_JOIN", 2, 3, resolve_reshape<kPlain<join>, varchar>, "an array, a separator and perhaps a text for NULL"},
    {"MAP_CONTAINS_KEY", 2, 2, resolve_search, "a map and a key"},
    {"MAP_KEYS", 1, 1, resolve_map_parts, "a map"},
    {"MAP_VALUES", 1, 1, resolve_map_parts, "a map"},
    {"MAP_ENTRIES", 1, 1, resolve_map_parts, "a map"},
    {"MAP_FROM_ARRAYS", 2, 2, resolve_map_from_arrays, "an array of keys and one of values"},
};

constexpr Alias kAliases[] = {
    {"ARRAY_LENGTH", "CARDINALITY"}, {"ARRAY_TO_STRING", "ARRAY_JOIN"}, {"SORT_ARRAY", "ARRAY_SORT"}};

}  // namespace

Family collection_functions() { return {.rules = kRules, .aliases = kAliases}; }

}  // namespace millrace::sql
