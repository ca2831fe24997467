#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/ranges.hpp>
#include <millrace/connectors/database/source.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/transforms/read.hpp>

namespace millrace::database {
namespace {

bool is_dated(Kind kind) { return kind == Kind::date || kind == Kind::timestamp; }

/// Whether some value of the column could become one of `target`. Anything can become text, and text may hold anything.
bool can_become(const Column& column, const Layout& target, DatabaseKind server) {
  const Kind kind = target.type.kind;
  if (kind == Kind::string || column.kind == Kind::string) return true;
  if (column.kind != kind)
    return (is_number(column.kind) && is_number(kind)) || (is_dated(column.kind) && is_dated(kind));
  if (kind == Kind::array && server == DatabaseKind::postgresql) {
    // There an array has as many dimensions as each value says.
    const Column* item = &column;
    const Layout* leaf = &target;
    while (item->kind == Kind::array) item = item->parts.data();
    while (leaf->type.kind == Kind::array) leaf = &leaf->members[0].layout;
    return can_become(*item, *leaf, server);
  }
  for (size_t i = 0; i < target.members.size(); ++i) {
    const Column* const part = part_for(column, target, i);
    if (part == nullptr || !can_become(*part, target.members[i].layout, server)) return false;
  }
  return true;
}

void check(const ReadPlan& plan) {
  const ReadOptions& options = plan.options;
  for (const Layout::Member& member : plan.layout->members) {
    const Column& column = plan.column_of(member);
    if (can_become(column, member.layout, plan.connection.kind)) continue;
    throw Error(fmt::format("column \"{}\" of {} is {}, which cannot become {}", printable(column.name),
                            options.relation.description(), printable(column.type), to_string(member.layout.type)));
  }
  if (options.splits > kMostRanges) throw Error(fmt::format("a read has at most {} splits", kMostRanges));
  if (options.split_column.empty()) return;
  const Column& column = plan.description.at(options.split_column, options.relation);
  // PostgreSQL has a total order for all that it can sort, NaN included.
  if (plan.connection.kind == DatabaseKind::postgresql ? is_scalar(column.kind) : suits_ranges(column)) return;
  throw Error(fmt::format("column \"{}\" is {}, which cannot be a split column", printable(column.name),
                          printable(column.type)));
}

/// Gives a mistake in the program the transform's name.
template <class Action>
auto refusing(const GraphBuilder& builder, Action action) {
  try {
    return action();
  } catch (const DatabaseError&) {
    throw;
  } catch (const Error& error) {
    builder.refuse(error.what());
  }
}

struct Fetch {
  const ReadPlan& plan;
  ElementTypePtr type;

  AnyCollection expand(const AnyCollection& input) const {
    const std::string rows = plan.options.relation.sql(plan.connection) + plan.where();
    return detail::define_read(
        input, type, {.source = make_source(plan, input.builder()), .payload = "database " + digest_of(rows)});
  }
};

detail::LaidOut rows_of(const Description& description, const ReadRequest& request) {
  if (request.columns.empty()) return detail::LaidOut::rows(description.schema());
  Description chosen;
  for (const std::string& name : request.columns)
    chosen.columns.push_back(description.at(name, request.options.relation));
  return detail::LaidOut::rows(chosen.schema());
}

}  // namespace

AnyCollection read_rows(const PBegin& begin, const DatabaseConnection& connection, const ReadOptions& options,
                        const Description& description, ElementTypePtr type, std::shared_ptr<const Layout> layout) {
  const ReadPlan plan{connection, options, description, std::move(layout)};
  refusing(begin.builder(), [&] { check(plan); });
  return begin | Impulse() | Fetch{plan, std::move(type)};
}

AnyCollection read_rows(const PBegin& begin, ReadRequest request) {
  GraphBuilder& builder = begin.builder();
  ReadOptions& options = request.options;
  if (options.relation.table.empty() && options.relation.query.empty())
    builder.refuse("say what to read, with from_table() or from_query()");
  if (request.target && !request.columns.empty()) builder.refuse("give with_columns() or with_schema(), not both");
  const Description description = refusing(builder, [&] {
    options.relation.query = bind_values(request.connection.kind, options.relation.query, request.query_values);
    options.condition = bind_values(request.connection.kind, options.condition, request.condition_values);
    return describe(request.connection, options.relation, builder, builder.current().name);
  });
  const detail::LaidOut target =
      request.target ? *request.target : refusing(builder, [&] { return rows_of(description, request); });
  return read_rows(begin, request.connection, options, description, target.type, target.layout);
}

}  // namespace millrace::database
