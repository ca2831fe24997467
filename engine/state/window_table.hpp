#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/state/accumulators.hpp>
#include <millrace/engine/state/key_index.hpp>

#include <map>

namespace millrace {

/// An accumulator for each key that one window has seen.
struct WindowTable {
  KeyIndex index;
  std::unique_ptr<Accumulators> accumulators;

  /// Sets ids[i] to the accumulator of key rows[i], making those that are missing.
  void insert(KeySpan keys, Selection rows, uint32_t* ids) {
    index.insert(keys, rows, ids);
    accumulators->grow(index.id_limit());
  }
};

/// In the order in which the windows close.
using WindowTables = std::map<Window, WindowTable>;

template <std::derived_from<WindowTable> Table>
Table& table_for(std::map<Window, Table>& tables, const Window& window, const Accumulators& prototype) {
  const bool is_latest = !tables.empty() && tables.rbegin()->first == window;
  Table& table = is_latest ? tables.rbegin()->second : tables[window];
  if (!table.accumulators) table.accumulators = prototype.clone();
  return table;
}

/// Sorts rows by their window. It keeps scratch memory between calls.
class WindowSplitter {
 public:
  /// Calls `visit` with rows of one window at a time, until all have been covered. A window may come more than once,
  /// and its rows keep their order.
  void split(const MetaColumn<Window>& windows, Selection rows, FunctionRef<void(const Window&, Selection)> visit);

 private:
  LargeVector<uint32_t> matching_;
  LargeVector<uint32_t> others_;
};

}  // namespace millrace
