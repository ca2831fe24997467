#pragma once

#include <millrace/connectors/database/postgres/copy_text.hpp>
#include <millrace/connectors/database/postgres/pq.hpp>

#include <span>

namespace millrace::database::pq {

/// A session that applies lines to a target. One thread at a time uses it, and its calls throw as a Connection's do.
///
/// Appends are a COPY. Upserts are a COPY into a temporary table, from which the last line of each key is applied.
class Loader {
 public:
  /// About how many bytes are worth one load().
  static constexpr size_t kBatchSize = size_t{8} << 20;
  struct Refusal {
    /// A view of what load() was given.
    std::string_view line;
    /// It names the row.
    std::string reason;
    /// Otherwise the table may be at fault, as with a broken trigger, and refuse every row.
    bool blames_row;
  };
  using OnRefusal = FunctionRef<void(const Refusal&)>;

  /// It borrows the target.
  Loader(const Target& target, std::stop_token stop);

  /// Outside a transaction: throws an Error if no row could be written. It changes nothing.
  void check();
  /// Begins a transaction, whose commit will wait for the disk.
  void begin();
  /// Until this is called in a transaction, deferred constraints stay deferred, and no row is blamed for them.
  void check_constraints();
  /// Each piece is whole lines. All that the server takes are applied, in order.
  void load(std::span<const std::string_view> pieces, OnRefusal on_refusal);

  Connection& server() { return server_; }

 private:
  void sift(std::span<const std::string_view> pieces, OnRefusal on_refusal);
  void apply(std::span<const std::string_view> pieces);

  const Target& target_;
  std::string table_;
  Connection server_;
  std::string copy_;
  /// Statements that apply the temporary table.
  std::string delete_;
  std::string delete_null_keys_;
  std::string upsert_;
  /// The temporary table holds lines of this transaction.
  bool has_changes_ = false;
  Encoder buffer_;
};

}  // namespace millrace::database::pq
