#include <millrace/connectors/database/retries.hpp>
#include <millrace/connectors/database_table/finder.hpp>

#include <fmt/core.h>

namespace millrace::database_table {
namespace {

/// PostgreSQL's code for a character that the database's encoding lacks.
constexpr std::string_view kUntranslatableCharacter = "22P05";

class RowFinder final : public sql::Finder {
 public:
  RowFinder(database::ReadPlan plan, std::shared_ptr<const Conditions> conditions, std::vector<size_t> keys)
      : plan_(std::move(plan)),
        conditions_(std::move(conditions)),
        keys_(std::move(keys)),
        decoder_(database::make_decoder(plan_)),
        record_(plan_.layout->members.size()) {}

  void find(std::span<const Cell> keys, FunctionRef<void(const Cell*)> found) override {
    try {
      fetch(conditions_->among(keys_, keys, false));
    } catch (const DatabaseError& error) {
      if (error.code() != kUntranslatableCharacter) throw;
      fetch(conditions_->among(keys_, keys, true));
    }
    const CellStorage storage(arena_);
    for (const std::string_view row : rows_) {
      try {
        decoder_->decode(row, record_.data());
      } catch (const BadRecord& error) {
        throw Error(fmt::format("a row of {} cannot be read: {}", plan_.options.relation.description(), error.what()));
      }
      found(record_.data());
    }
  }

  void cancel() override { stop_.request_stop(); }

 private:
  /// All rows come before any is given, so that asking again repeats none.
  void fetch(const std::optional<std::string>& condition) {
    for (http::Backoff backoff = database::backoff_of(plan_.connection);;) {
      rows_.clear();
      arena_.clear();
      if (!condition) return;
      try {
        std::unique_ptr<database::Session> session = std::move(session_);
        if (!session) session = database::open_session(plan_, stop_.get_token());
        session->fetch(*condition, false, [&](std::string_view row) { rows_.push_back(arena_.store(row)); });
        session_ = std::move(session);
        return;
      } catch (const DatabaseError& error) {
        if (!error.is_transient() || !backoff.wait({}, stop_.get_token())) throw;
      }
    }
  }

  const database::ReadPlan plan_;
  const std::shared_ptr<const Conditions> conditions_;
  const std::vector<size_t> keys_;
  std::stop_source stop_;
  std::unique_ptr<database::Session> session_;
  std::unique_ptr<database::RowDecoder> decoder_;
  std::vector<std::string_view> rows_;
  StringArena arena_;
  std::vector<Cell> record_;
};

}  // namespace

std::unique_ptr<sql::Finder> make_finder(database::ReadPlan plan, std::shared_ptr<const Conditions> conditions,
                                         std::vector<size_t> keys) {
  return std::make_unique<RowFinder>(std::move(plan), std::move(conditions), std::move(keys));
}

}  // namespace millrace::database_table
