#include <millrace/connectors/database/postgres/sinks.hpp>
#include <millrace/connectors/database/write.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace {
namespace database {
namespace {

std::vector<Column> match_columns(const Layout& layout, const Description& description, const Relation& table) {
  if (layout.positional || layout.members.empty()) throw Error("fields go to columns by name, and these have none");
  std::vector<Column> columns;
  for (const Layout::Member& member : layout.members) {
    const Column& column = description.at(member.name, table);
    if (std::ranges::count(columns, column.name, &Column::name) > 0)
      throw Error(fmt::format(R"(two fields go to the column "{}")", printable(column.name)));
    columns.push_back(column);
  }
  return columns;
}

/// The names of the key's columns, in the table's order, so that no edit of a query changes it.
std::vector<std::string> key_columns(const WriteOptions& options, const Description& description) {
  const Relation table{options.table};
  std::vector<size_t> positions;
  for (const std::string& field : *options.key)
    positions.push_back(static_cast<size_t>(&description.at(field, table) - description.columns.data()));
  if (positions.empty()) positions = description.primary_key;
  if (positions.empty()) throw Error(table.description() + " has no primary key to replace rows by; name the key");
  std::vector<std::string> names;
  for (size_t at = 0; at < description.columns.size(); ++at) {
    if (std::ranges::count(positions, at) > 0) names.push_back(description.columns[at].name);
  }
  return names;
}

pq::SinkPlan plan_of(const DatabaseConnection& connection, const WriteOptions& options, const Description& description,
                     Layout layout, size_t slot_size, IsDeletion is_deletion) {
  pq::Target target{connection, options.table, match_columns(layout, description, {options.table})};
  for (const std::string& name : options.key ? key_columns(options, description) : std::vector<std::string>()) {
    const auto at =
        static_cast<size_t>(std::ranges::find(target.columns, name, &Column::name) - target.columns.begin());
    if (at == target.columns.size())
      throw Error(
          fmt::format(R"(rows are replaced by the column "{}", and nothing is written to it)", printable(name)));
    std::swap(target.columns[at], target.columns[target.key_size]);
    std::swap(layout.members[at], layout.members[target.key_size++]);
  }
  pq::CopyText text(std::move(layout), slot_size, target, std::move(is_deletion));
  return {std::move(target), std::move(text), options.marker_table};
}

void check_for_workers(const AnyCollection& input, const WriteOptions& options, bool deletes) {
  if (options.key && (deletes || !input.is_bounded())) {
    input.builder().refuse(
        "this runner does not keep the changes of a key in order, so only the embedded engine can delete rows, or "
        "upsert endless input");
  }
  if (!options.key && !options.allows_repeats) {
    input.builder().refuse(
        "on this runner a bundle that is tried again would append its rows twice; upsert them by a key, or accept "
        "that with at_least_once");
  }
}

}  // namespace

void write_rows(const AnyCollection& input, const DatabaseConnection& connection, const WriteOptions& options,
                Layout layout, IsDeletion is_deletion) {
  GraphBuilder& builder = input.builder();
  if (connection.kind != DatabaseKind::postgresql) builder.refuse("only PostgreSQL's tables can be written to");
  if (builder.is_distributed) check_for_workers(input, options, static_cast<bool>(is_deletion));
  // A job that resumes looks at the table as it is now. Workers need not ask.
  const Description description = builder.is_distributed ? describe(connection, {options.table}, builder, "a target")
                                                         : describe(connection, {options.table});
  std::shared_ptr<const pq::SinkPlan> plan;
  try {
    plan = std::make_shared<const pq::SinkPlan>(plan_of(connection, options, description, std::move(layout),
                                                        input.node().type->slot_size(), std::move(is_deletion)));
  } catch (const Error& error) {
    builder.refuse(error.what());
  }
  builder.define({.payload = "sink postgresql " + options.table + ' ' + plan->target.shape(),
                  .inputs = {input.id()},
                  .implementation = builder.is_distributed ? pq::bundle_sink(plan) : pq::transactional_sink(plan)});
}

}  // namespace database

namespace DatabaseIO {

Write Write::upserting(std::vector<std::string> key) const {
  Write changed = *this;
  changed.options_.key = std::move(key);
  return changed;
}

Write Write::deleting_if(std::string field) const {
  Write changed = options_.key ? *this : upserting();
  changed.deletion_field_ = std::move(field);
  return changed;
}

Write Write::with_marker_table(std::string table) const {
  Write changed = *this;
  changed.options_.marker_table = std::move(table);
  return changed;
}

Write Write::at_least_once(bool enabled) const {
  Write changed = *this;
  changed.options_.allows_repeats = enabled;
  return changed;
}

void Write::define(const AnyCollection& input, const detail::LaidOut& elements) const {
  if (!elements.layout) input.builder().refuse("the schema of these Rows is not known; apply Convert::to_rows(schema)");
  Layout layout = *elements.layout;
  database::IsDeletion is_deletion;
  if (!deletion_field_.empty()) {
    const auto flag = std::ranges::find(layout.members, deletion_field_, &Layout::Member::name);
    if (flag == layout.members.end() || flag->layout.type.kind != Kind::boolean)
      input.builder().refuse(fmt::format(R"(the elements have no bool field "{}")", printable(deletion_field_)));
    is_deletion = [whole = elements.layout, member = *flag](const void* slot) {
      const void* const content = member.layout.view(member.slot(whole->view(slot)));
      return content != nullptr && Layout::load<bool>(content);
    };
    layout.members.erase(flag);
  }
  database::write_rows(input, connection_, options_, std::move(layout), std::move(is_deletion));
}

}  // namespace DatabaseIO
}  // namespace millrace
