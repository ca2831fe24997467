#pragma once

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/sql/join/join_spec.hpp>
#include <millrace/engine/state/key_index.hpp>

namespace millrace::sql {

/// Sums the changes to a join's result on one lane, so that a row which comes and goes again is never given, and a
/// key's old row comes straight before its new one.
class NetChanges {
 public:
  NetChanges(const JoinSpec& spec, Outlet& out);

  /// Copies the record. It flushes when it holds many.
  void add(const Cell* record, int64_t weight);
  void flush();

 private:
  struct Change {
    uint32_t row;
    uint32_t key;
    int64_t weight;
  };

  Outlet& out_;
  RecordCodec codec_;
  KeySpec key_;
  KeyIndex rows_;
  KeyIndex keys_;
  std::vector<Change> changes_;
  size_t bytes_ = 0;
  Encoder encoded_;
  KeyColumn key_column_;
};

}  // namespace millrace::sql
