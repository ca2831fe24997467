#include <millrace/connectors/database/postgres/ledger.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <fmt/format.h>

namespace millrace::database::pq {
namespace {

constexpr const char* kEndHolders = R"(
SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND classid = $1 AND objid = $2 AND objsubid = 2 AND granted
  AND datname = pg_catalog.current_database() AND usename = session_user)";

/// Gives a row if the holder of the first lock waits for the transaction of one that holds the second.
constexpr const char* kWaitsForHolder = R"(
WITH locks AS (SELECT * FROM pg_catalog.pg_locks WHERE locktype IN ('advisory', 'transactionid'))
SELECT FROM locks awaited JOIN locks held USING (transactionid)
WHERE NOT awaited.granted AND awaited.pid IN (SELECT pid FROM locks WHERE (classid, objid, objsubid) = ($1, $2, 2))
  AND held.granted AND held.pid IN (SELECT pid FROM locks WHERE (classid, objid, objsubid) = ($3, $4, 2)))";

constexpr const char* kMarkerColumns =
    "job_id text, transform text, job_name text NOT NULL, target text NOT NULL, claim text, block text, "
    "updated timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (job_id, transform)";

/// Recovery from a crash resets the statistics.
constexpr const char* kEpoch =
    "pg_catalog.concat(pg_catalog.pg_postmaster_start_time(), pg_catalog.pg_stat_get_bgwriter_stat_reset_time())";

std::string marker_table_of(const Target& target, const std::string& chosen) {
  if (!chosen.empty()) return quote_table(target.connection, chosen);
  const std::vector<std::string> parts = split_table_name(target.table);
  return quote_table(target.connection,
                     (parts.size() > 1 ? quote_name(parts[parts.size() - 2]) + '.' : "") + "millrace_commits");
}

}  // namespace

WriterLock::WriterLock(std::string_view writer) {
  // So many digits always make a positive int4.
  constexpr size_t kDigits = 7;
  const std::string digest = digest_of(writer);
  for (const size_t at : {size_t{0}, kDigits})
    key_.emplace_back(std::to_string(std::stoi(digest.substr(at, kDigits), nullptr, 16)));
}

void WriterLock::begin(Loader& loader) const {
  loader.begin();
  loader.server().execute("SELECT pg_catalog.pg_advisory_xact_lock($1::int4, $2::int4)", key_);
}

void WriterLock::seize(Loader& loader) const {
  loader.server().execute(kEndHolders, key_);
  begin(loader);
}

Marker::Marker(const StageContext& stage, const Target& target, const std::string& marker_table)
    : table_(marker_table_of(target, marker_table)),
      job_id_(stage.job_id()),
      transform_(stage.on_lane(0).user().transform),
      job_name_(stage.options().job_name),
      target_(target.table),
      claim_(random_name(16)),
      lock_(fmt::format("{}\n{}\n{}\n{}", table_, transform_, job_name_, target_)) {}

std::optional<uint64_t> Marker::take_over(Loader& loader, FunctionRef<bool(uint64_t)> is_expected) {
  Connection& server = loader.server();
  if (has_claimed_) {
    // A run that is fenced must not end its successor's transaction.
    read(server);
  } else {
    create_table(loader);
  }
  lock_.seize(loader);
  if (!has_claimed_) {
    server.execute("UPDATE " + table_ + " SET claim = NULL WHERE transform = $1 AND job_name = $2 AND target = $3",
                   {transform_, job_name_, target_});
    server.execute("INSERT INTO " + table_ +
                       " (job_id, transform, job_name, target, claim) VALUES ($1, $2, $3, $4, $5) "
                       "ON CONFLICT (job_id, transform) DO UPDATE SET job_name = $3, claim = $5, updated = now()",
                   {job_id_, transform_, job_name_, target_, claim_});
  }
  const std::optional<uint64_t> block = read(server);
  if (block && !is_expected(*block)) stop_as_out_of_step();
  server.execute("COMMIT");
  has_claimed_ = true;
  return block;
}

void Marker::begin(Loader& loader, uint64_t last_block) const {
  lock_.begin(loader);
  const Result updated = loader.server().execute(
      "UPDATE " + table_ + " SET block = $4, updated = now() WHERE job_id = $1 AND transform = $2 AND claim = $3",
      {job_id_, transform_, claim_, fmt::format("{:016x}", last_block)});
  if (updated.affected_rows() == 0) stop_as_fenced();
}

void Marker::create_table(Loader& loader) const {
  if (loader.server().execute("SELECT pg_catalog.to_regclass($1)", {table_}).get(0, 0)) return;
  const std::string statement = fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", table_, kMarkerColumns);
  // Two of these at once would collide.
  WriterLock("the marker table").begin(loader);
  try {
    loader.server().execute(statement);
  } catch (const DatabaseError& error) {
    if (error.is_transient()) throw;
    throw Error(
        fmt::format("{}; the job notes its commits in a table, so name another marker table, or have this run: {}",
                    error.what(), printable(statement)));
  }
  loader.server().execute("COMMIT");
}

std::optional<uint64_t> Marker::read(Connection& server) const {
  const Result own =
      server.execute("SELECT block FROM " + table_ + " WHERE job_id = $1 AND transform = $2 AND claim = $3",
                     {job_id_, transform_, claim_});
  if (own.rows() == 0) stop_as_fenced();
  return own.get(0, 0) ? std::optional<uint64_t>(std::strtoull(own.text(0, 0).c_str(), nullptr, 16)) : std::nullopt;
}

void Marker::stop_as_fenced() const {
  throw Error(
      fmt::format(R"(fenced: another job named "{}" has begun to write to table {}, or this job's row in {} is )"
                  "gone. Jobs that are to run together each need a --jobName",
                  printable(job_name_), printable(target_), printable(table_)));
}

void Marker::stop_as_out_of_step() const {
  throw Error(fmt::format(
      "this job and table {} disagree on what has been committed, as when an older copy of the job directory or of the "
      "database is put back. Going on would repeat or lose rows. Put back the latest copy, or empty the table and "
      "start "
      "again with --reset. To go on regardless, first run: UPDATE {} SET block = NULL WHERE job_id = {}",
      printable(target_), printable(table_), quote_text(DatabaseKind::postgresql, job_id_)));
}

SoleTransaction::SoleTransaction(std::string_view job_id) : lock_(random_name(16)), job_lock_(job_id) {}

bool SoleTransaction::take_over(Loader& loader) {
  if (id_.empty()) return false;
  lock_.seize(loader);
  // The server refuses to speak of a transaction that it has not reached, as after a crash that lost this one.
  const Result outcome = loader.server().execute(
      fmt::format("SELECT CASE WHEN $1 < pg_catalog.txid_current() THEN pg_catalog.txid_status($1) END, {}", kEpoch),
      {id_});
  loader.server().execute("ROLLBACK");
  is_in_doubt_ = is_in_doubt_ && outcome.text(0, 0) == "committed";
  // A crash may also have freed its number for another.
  if (is_in_doubt_ && outcome.text(0, 1) != epoch_) {
    throw Error("the server restarted during the commit. The table has either all of the output or none of it");
  }
  return is_in_doubt_;
}

void SoleTransaction::begin(Loader& loader) {
  lock_.begin(loader);
  // It idles between blocks, and each time that the server ended it for that, all would be sent again.
  loader.server().execute("SET LOCAL idle_in_transaction_session_timeout = 0");
  const Result own = loader.server().execute(
      fmt::format("SELECT pg_catalog.txid_current(), {}, pg_catalog.pg_advisory_xact_lock_shared($1::int4, $2::int4)",
                  kEpoch),
      job_lock_.key());
  id_ = own.text(0, 0);
  epoch_ = own.text(0, 1);
}

void SoleTransaction::commit(Loader& loader) {
  is_in_doubt_ = true;
  loader.server().execute("COMMIT");
}

bool SoleTransaction::await_deadlock(const DatabaseConnection& connection, const std::stop_token& stop) const {
  using std::chrono::seconds;
  std::vector<Parameter> keys = lock_.key();
  keys.insert(keys.end(), job_lock_.key().begin(), job_lock_.key().end());
  for (http::Backoff pauses({.first = seconds(2), .longest = seconds(30), .attempts = INT32_MAX});
       pauses.wait({}, stop);) {
    try {
      if (Connection(connection, stop).execute(kWaitsForHolder, keys).rows() > 0) return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server may have no room for one more session.
    }
  }
  return false;
}

}  // namespace millrace::database::pq
