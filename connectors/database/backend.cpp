#include <millrace/connectors/database/backend.hpp>

namespace millrace::database {

std::string ReadPlan::where(const std::string& range) const {
  std::string clause;
  // A condition may end in a comment.
  for (const std::string* part : {&options.condition, &range}) {
    if (!part->empty()) clause += (clause.empty() ? " WHERE (" : " AND (") + *part + "\n)";
  }
  return clause;
}

std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop) {
  return plan.connection.kind == DatabaseKind::postgresql ? pq::open_session(plan, stop)
                                                          : trino::open_session(plan, stop);
}

std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan) {
  return plan.connection.kind == DatabaseKind::postgresql ? pq::make_decoder(plan) : trino::make_decoder(plan);
}

}  // namespace millrace::database
