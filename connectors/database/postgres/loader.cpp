#include <millrace/connectors/database/postgres/loader.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/engine/base/wording.hpp>

#include <boost/unordered/unordered_flat_set.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace millrace::database::pq {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::string_view kChanges = "pg_temp.millrace_changes";
constexpr size_t kMessageSize = size_t{256} << 10;
constexpr size_t kLongestShown = 300;

/// Those that every row must be given a value for. A trigger might supply one.
constexpr const char* kRequiredColumns = R"(
SELECT attname FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = atttypid
WHERE attrelid = $1::regclass AND attnum > 0 AND attnotnull AND NOT atthasdef AND attidentity = ''
  AND typdefault IS NULL AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = attrelid AND NOT tgisinternal)
ORDER BY attnum)";

/// Two lines for one row, a bad value, a broken constraint, a value past a limit, or a trigger's objection.
bool blames_a_row(const DatabaseError& error) {
  const std::string_view group = std::string_view(error.code()).substr(0, 2);
  return group == "21" || group == "22" || group == "23" || group == "44" || group == "54" || group == "P0";
}

/// Of the connection, the transaction, a resource, an operator or the system.
bool blames_the_server(const DatabaseError& error) {
  const std::string_view group = std::string_view(error.code()).substr(0, 2);
  return error.is_transient() || group.empty() || group == "25" || group == "53" || group == "57" || group == "58";
}

/// `pattern` for each of the columns from `first` to `end`. In it {0} is the column's name, and {1} its position.
std::string for_columns(const Target& target, size_t first, size_t end, std::string_view pattern,
                        std::string_view separator = ", ") {
  std::string text;
  for (size_t at = first; at < end; ++at) {
    if (at > first) text += separator;
    text += fmt::format(fmt::runtime(pattern), quote_name(target.columns[at].name), at);
  }
  return text;
}

void add_lines(std::string_view piece, Lines& lines) {
  while (!piece.empty()) piece.remove_prefix(lines.emplace_back(piece.substr(0, piece.find('\n') + 1)).size());
}

/// The server would do the same, and also knows which other keys are equal, but for far more.
Lines last_of_each_key(std::span<const std::string_view> pieces, const Target& target) {
  Lines lines;
  for (const std::string_view piece : pieces) add_lines(piece, lines);
  boost::unordered_flat_set<std::string_view, std::hash<std::string_view>> seen;
  const auto is_superseded = [&](std::string_view line) { return !seen.insert(key_of(line, target)).second; };
  auto kept = lines.end();
  for (auto line = lines.end(); line != lines.begin();) {
    if (!is_superseded(*--line)) *--kept = *line;
  }
  lines.erase(lines.begin(), kept);
  return lines;
}

std::string reason_for(std::string_view line, const Target& target, const DatabaseError& error) {
  const std::string row = show_line(line, target);
  size_t size = std::min(row.size(), kLongestShown);
  while ((row[size] & 0xC0) == 0x80) --size;
  return fmt::format("table {} refuses {}the row {}{}: {}", printable(target.table),
                     target.key_size > 0 && line[0] == 't' ? "to delete " : "", printable(row.substr(0, size)),
                     size < row.size() ? "..." : "", error.what());
}

}  // namespace

Loader::Loader(const Target& target, std::stop_token stop)
    : target_(target),
      table_(quote_table(target.connection, target.table)),
      server_(target.connection, std::move(stop)) {
  const size_t keys = target.key_size;
  const size_t all = target.columns.size();
  const std::string names = for_columns(target, 0, all, "{0}");
  copy_ = fmt::format("COPY {} FROM STDIN", keys == 0 ? table_ + " (" + names + ')' : std::string(kChanges));
  if (keys == 0) return;
  // COALESCE leaves out a column's domain, which may forbid the NULLs of a deletion. The INSERT checks it.
  server_.execute(
      fmt::format("CREATE TEMPORARY TABLE {} ON COMMIT DELETE ROWS AS SELECT 0::int8 AS n, false AS gone, {}{} FROM {} "
                  "AS t WITH NO "
                  "DATA",
                  kChanges, for_columns(target, 0, keys, "t.{0} AS c{1}"),
                  for_columns(target, keys, all, ", COALESCE(t.{0}, NULL) AS c{1}", ""), table_));

  const std::string key = for_columns(target, 0, keys, "c{1}");
  const std::string latest =
      fmt::format("(SELECT DISTINCT ON ({0}) * FROM {1} ORDER BY {0}, n DESC) AS c", key, kChanges);
  delete_ = fmt::format("DELETE FROM {} AS t USING {} WHERE c.gone AND {};", table_, latest,
                        for_columns(target, 0, keys, "t.{0} = c.c{1}", " AND "));
  // A unique index lets NULLs repeat, so such a row is deleted to make room for its next version.
  delete_null_keys_ =
      fmt::format("DELETE FROM {} AS t USING {} AS c WHERE ({}) AND {};", table_, kChanges,
                  for_columns(target, 0, keys, "c.c{1} IS NULL", " OR "),
                  for_columns(target, 0, keys, "(t.{0} = c.c{1} OR (t.{0} IS NULL AND c.c{1} IS NULL))", " AND "));
  upsert_ = fmt::format(
      "INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {} WHERE NOT c.gone ON CONFLICT ({}) DO {};",
      table_, names, for_columns(target, 0, all, "c{1}"), latest, for_columns(target, 0, keys, "{0}"),
      keys == all ? "NOTHING" : "UPDATE SET " + for_columns(target, keys, all, "{0} = excluded.{0}"));
}

void Loader::check() {
  const Result required = server_.execute(kRequiredColumns, {table_});
  for (size_t row = 0; row < required.rows(); ++row) {
    if (std::ranges::count(target_.columns, required.text(row, 0), &Column::name) > 0) continue;
    throw Error(
        fmt::format(R"(the column "{}" of table {} is NOT NULL and has no default, and nothing is written to it)",
                    printable(required.text(row, 0)), printable(target_.table)));
  }
  begin();
  try {
    apply({});
  } catch (const DatabaseError& error) {
    if (error.code() != "42P10") throw;
    const std::string key = printable(for_columns(target_, 0, target_.key_size, "{0}"));
    throw Error(fmt::format("rows are replaced by ({}), and table {} has no primary key or unique index of just that",
                            key, printable(target_.table)));
  }
  server_.execute("ROLLBACK");
}

void Loader::begin() {
  has_changes_ = false;
  server_.execute_script(
      "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_catalog.set_config('synchronous_commit', 'local', true) "
      "WHERE pg_catalog.current_setting('synchronous_commit') = 'off'");
}

void Loader::check_constraints() { server_.execute("SET CONSTRAINTS ALL IMMEDIATE"); }

void Loader::load(std::span<const std::string_view> pieces, OnRefusal on_refusal) {
  target_.key_size == 0 ? sift(pieces, on_refusal) : sift(last_of_each_key(pieces, target_), on_refusal);
}

// The server names no row for most errors, so they are found by halving.
void Loader::sift(std::span<const std::string_view> pieces, OnRefusal on_refusal) {
  if (std::exchange(has_changes_, false)) server_.execute(fmt::format("TRUNCATE {}", kChanges));
  server_.execute("SAVEPOINT load");
  Lines lines;
  try {
    apply(pieces);
    server_.execute("RELEASE load");
    has_changes_ = target_.key_size > 0;
    return;
  } catch (const DatabaseError& error) {
    if (blames_the_server(error)) throw;
    server_.execute_script("ROLLBACK TO load; RELEASE load");
    // This throws if the rows have nothing to do with it.
    if (!blames_a_row(error)) apply({});
    if (pieces.size() == 1) add_lines(pieces[0], lines);
    if (lines.size() == 1) return on_refusal({lines[0], reason_for(lines[0], target_, error), blames_a_row(error)});
  }
  if (!lines.empty()) pieces = lines;
  sift(pieces.first(pieces.size() / 2), on_refusal);
  sift(pieces.subspan(pieces.size() / 2), on_refusal);
}

void Loader::apply(std::span<const std::string_view> pieces) {
  bool deletes = false;
  bool has_null_key = false;
  server_.begin_copy_in(copy_);
  buffer_.clear();
  for (size_t at = 0; at < pieces.size(); ++at) {
    if (target_.key_size > 0) {
      const fmt::format_int number(at);
      buffer_.raw({number.data(), number.size()});
      buffer_.byte('\t');
      deletes = deletes || pieces[at][0] == 't';
      has_null_key = has_null_key || key_of(pieces[at], target_).find("\\N") != std::string_view::npos;
    }
    buffer_.raw(pieces[at]);
    if (buffer_.size() < kMessageSize && at + 1 < pieces.size()) continue;
    server_.put(buffer_.view());
    buffer_.clear();
  }
  server_.end_copy_in();
  if (target_.key_size == 0) return;
  server_.execute_script((deletes ? delete_ : "") + (has_null_key ? delete_null_keys_ : "") + upsert_);
}

}  // namespace millrace::database::pq
