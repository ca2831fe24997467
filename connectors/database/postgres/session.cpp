#include <millrace/connectors/database/postgres/pq.hpp>
#include <millrace/connectors/database/postgres/values.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/ranges.hpp>

#include <algorithm>

namespace millrace::database::pq {
namespace {

/// The signature, no flags and no extension.
constexpr std::string_view kCopyHeader{"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0", 19};
constexpr std::string_view kCopyTrailer = "\xFF\xFF";

constexpr const char* kBegin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;";
/// Without synchronize_seqscans, every scan starts at the first page.
constexpr const char* kInTransaction =
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL synchronize_seqscans = off;"
    "SELECT pg_catalog.pg_export_snapshot(), pg_catalog.txid_current_snapshot(), pg_catalog.pg_is_in_recovery()::int";

/// Of a table and its partitions or children.
constexpr const char* kStorage = R"(
WITH RECURSIVE tree AS (
    SELECT $1::regclass::oid AS id
  UNION
    SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = id)
SELECT bool_and(relkind IN ('r', 'm', 'p'))::int,
       (bool_and(relkind = 'p' OR amname IS NOT DISTINCT FROM 'heap')
        AND pg_catalog.has_table_privilege($1::regclass, 'SELECT'))::int,
       max(pages), sum(pages)::int8
FROM tree JOIN pg_catalog.pg_class c ON c.oid = id LEFT JOIN pg_catalog.pg_am a ON a.oid = relam,
     LATERAL (SELECT pg_catalog.pg_relation_size(id) / pg_catalog.current_setting('block_size')::int AS pages) AS size)";

struct Storage {
  bool is_stored = false;
  /// Whether the server can read a range of its pages without the others.
  bool has_page_ranges = false;
  int64_t largest_part = 0;
  int64_t pages = 0;
};

std::vector<ValueReader> readers_of(const ReadPlan& plan) {
  std::vector<ValueReader> readers;
  readers.reserve(plan.layout->members.size());
  for (const Layout::Member& member : plan.layout->members) readers.emplace_back(plan.column_of(member), member.layout);
  return readers;
}

class CopySession final : public Session {
 public:
  CopySession(const ReadPlan& plan, const std::stop_token& stop)
      : plan_(plan), from_(" FROM " + plan.options.relation.sql(plan.connection)), server_(plan.connection, stop) {}

  Entered enter(const Snapshot& wanted) override {
    const bool is_imported = std::ranges::any_of(wanted.ids, [&](const std::string& id) {
      return try_begin("SET TRANSACTION SNAPSHOT " + quote_text(DatabaseKind::postgresql, id));
    });
    const bool has_begun = is_imported || try_begin_with_lock();
    const Result own = server_.execute_script(std::string(has_begun ? "" : kBegin) + kInTransaction);
    // This takes the locks that keep the tables from being emptied or rewritten, which a snapshot would not hide. A
    // session that waited for them for ever would be waiting behind someone who waits for the first session.
    if (is_imported) server_.execute(fmt::format("SET LOCAL lock_timeout = {}", plan_.connection.timeout.count()));
    server_.execute("SELECT" + from_ + " LIMIT 0");
    // A standby's contents leave out the transactions that are running.
    const bool contents_tell = is_imported || own.integer(0, 2) == 0;
    return {{{own.text(0, 0)}, own.text(0, 1)}, contents_tell && own.text(0, 1) == wanted.contents};
  }

  Division divide() override {
    const ReadOptions& options = plan_.options;
    if (options.splits == 1) return {};
    const Storage storage = options.relation.query.empty() ? read_storage() : Storage();
    if (!wants_ranges(options)) {
      if (!storage.is_stored) return undivided(plan_);
      if (usual_range_count(storage) == 1 || is_answered_by_index()) return {};
    }
    if (storage.has_page_ranges && options.split_column.empty()) return divide_by_pages(storage);
    return divide_by_column(plan_, [&](const std::vector<const Column*>& columns) { return survey(columns, storage); });
  }

  void fetch(const std::string& range, bool is_repeatable, FunctionRef<void(std::string_view)> take) override {
    if (select_.empty()) {
      // Parallel workers deliver in any order, and only a query has much to gain by them.
      if (is_repeatable || plan_.options.relation.query.empty())
        server_.execute("SET LOCAL max_parallel_workers_per_gather = 0");
      const std::vector<ValueReader> readers = readers_of(plan_);
      for (size_t i = 0; i < readers.size(); ++i) {
        select_ +=
            (i == 0 ? "SELECT " : ", ") + readers[i].select(quote_name(plan_.column_of(plan_.layout->members[i]).name));
      }
      if (readers.empty()) select_ = "SELECT NULL::bool";
    }
    bool is_first = true;
    server_.copy_out(fmt::format("COPY ({}{}{}) TO STDOUT (FORMAT binary)", select_, from_, plan_.where(range)),
                     [&](std::string_view row) {
                       if (std::exchange(is_first, false)) {
                         if (!row.starts_with(kCopyHeader))
                           throw DatabaseError(plan_.connection.description() + " sent an unknown format for COPY");
                         row.remove_prefix(kCopyHeader.size());
                       }
                       if (!row.empty() && row != kCopyTrailer) take(row);
                     });
  }

 private:
  /// A table that is being reloaded would look empty to a snapshot from before. Not every table can be locked so.
  bool try_begin_with_lock() {
    const Relation& relation = plan_.options.relation;
    return relation.query.empty() &&
           try_begin(fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE", quote_table(plan_.connection, relation.table)));
  }

  bool try_begin(const std::string& first_statement) {
    try {
      server_.execute_script(kBegin + first_statement);
      return true;
    } catch (const DatabaseError& error) {
      if (error.is_transient()) throw;
      server_.execute("ROLLBACK");
      return false;
    }
  }

  Storage read_storage() {
    constexpr int kFirstWithPageRanges = 140000;
    const Result found = server_.execute(kStorage, {quote_table(plan_.connection, plan_.options.relation.table)});
    return {found.integer(0, 0) != 0, found.integer(0, 1) != 0 && server_.server_version() >= kFirstWithPageRanges,
            found.integer(0, 2), found.integer(0, 3)};
  }

  /// Ranges of 2 MiB or more until there are 16, and then of 64 MiB, which is what a lost connection reads again.
  static int64_t usual_range_count(const Storage& storage) {
    return std::clamp<int64_t>(std::max(std::min<int64_t>(storage.pages / 256, 16), storage.pages / 8192), 1,
                               kMostRanges);
  }

  /// Every range would then go through the same part of the index.
  bool is_answered_by_index() {
    if (plan_.options.condition.empty()) return false;
    const Result explained = server_.execute("EXPLAIN (FORMAT json) SELECT *" + from_ + plan_.where());
    return explained.text(0, 0).find("\"Seq Scan\"") == std::string::npos;
  }

  Division divide_by_pages(const Storage& storage) const {
    const auto asked = static_cast<int64_t>(plan_.options.splits);
    const int64_t count = std::min(asked != 0 ? asked : usual_range_count(storage), storage.largest_part);
    if (count <= 1) return {};
    std::vector<std::string> bounds;
    for (int64_t i = 1; i < count; ++i) bounds.push_back(fmt::format("'({},0)'", storage.largest_part * i / count));
    return {.ranges = ranges_around("ctid", bounds)};
  }

  Survey survey(const std::vector<const Column*>& columns, const Storage& storage) {
    constexpr double kSampledPages = 2000;
    const double share = storage.is_stored ? std::min(1.0, kSampledPages / static_cast<double>(storage.pages + 1)) : 1;
    const size_t steps = std::max<size_t>(256, plan_.options.splits);
    std::string outer = "SELECT n";
    std::string inner = "SELECT count(*) AS n";
    for (size_t i = 0; i < columns.size(); ++i) {
      outer += fmt::format(", n{0}, unnest(q{0})::text", i);
      inner += fmt::format(
          ", count({1}) AS n{0}, percentile_disc(ARRAY(SELECT generate_series(0, {2} - 1) / {2}::float8)) "
          "WITHIN GROUP (ORDER BY {1}) AS q{0}",
          i, quote_name(columns[i]->name), steps);
    }
    const std::string sample = share < 1 ? fmt::format(" TABLESAMPLE SYSTEM ({})", 100 * share) : "";
    const Result found =
        server_.execute(fmt::format("{} FROM ({}{}{}{}) AS s", outer, inner, from_, sample, plan_.where()));

    Survey result{.columns = std::vector<Survey::Values>(columns.size())};
    for (size_t row = 0; row < found.rows(); ++row) {
      result.rows = static_cast<double>(found.integer(row, 0)) / share;
      for (size_t i = 0; i < columns.size(); ++i) {
        result.columns[i].count = static_cast<double>(found.integer(row, 1 + (2 * i))) / share;
        if (const auto text = found.get(row, 2 + (2 * i)))
          result.columns[i].quantiles.push_back(quote_text(DatabaseKind::postgresql, *text));
      }
    }
    return result;
  }

  const ReadPlan& plan_;
  const std::string from_;
  std::string select_;
  Connection server_;
};

class CopyDecoder final : public RowDecoder {
 public:
  explicit CopyDecoder(const ReadPlan& plan) : layout_(*plan.layout), readers_(readers_of(plan)) {}

  void decode(std::string_view row, void* slot) override {
    Decoder in(row);
    // The number of values.
    in.raw(sizeof(int16_t));
    void* const base = layout_.open(slot);
    const Layout::Member* member = layout_.members.data();
    try {
      for (ValueReader& reader : readers_) {
        reader.read_next(in, member->slot(base));
        ++member;
      }
    } catch (const BadRecord&) {
      rethrow_in_field(member->name);
    }
  }

 private:
  const Layout& layout_;
  std::vector<ValueReader> readers_;
};

}  // namespace

std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop) {
  return std::make_unique<CopySession>(plan, stop);
}

std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan) { return std::make_unique<CopyDecoder>(plan); }

}  // namespace millrace::database::pq
