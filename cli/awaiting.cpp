#include "awaiting.hpp"

#include <millrace/connectors/tables/text_table.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/options/signal_trap.hpp>

#include <poll.h>

namespace millrace::cli {

namespace {

constexpr int kPauseMillis = 200;

void throw_if_interrupted() {
  const detail::SignalTrap::Caught caught = detail::SignalTrap::caught();
  if (caught.requests > 0) throw WaitInterrupted{caught.signal};
  if (caught.drain) throw WaitInterrupted{SIGUSR1};
}

}  // namespace

sql::TableType awaiting_rows(sql::TableType type) {
  type.open = [open = std::move(type.open)](const sql::TableDefinition& definition, GraphBuilder& builder) {
    std::optional<detail::SignalTrap> trap;
    sql::TablePtr table;
    while (!table) {
      try {
        table = open(definition, builder);
      } catch (const NoRowsYet& cause) {
        if (builder.is_distributed) throw;
        if (!trap) {
          trap.emplace();
          log::warn("waiting for the first records: {}", cause.what());
        }
        poll(nullptr, 0, kPauseMillis);
      }
      if (trap) throw_if_interrupted();
    }
    return table;
  };
  return type;
}

}  // namespace millrace::cli
