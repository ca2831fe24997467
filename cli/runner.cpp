#include "runner.hpp"

#include <millrace/connectors/tables/text_table.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/monitor/graph_export.hpp>
#include <millrace/engine/monitor/status_line.hpp>
#include <millrace/engine/sql/exec/lower.hpp>
#include <millrace/engine/sql/plan/traits.hpp>
#include <millrace/engine/sql/syntax/lexer.hpp>

#include "awaiting.hpp"
#include "table_types.hpp"

#include <poll.h>
#include <unistd.h>
#include <xxhash.h>

#include <csignal>
#include <cstdio>

namespace millrace::cli {

namespace {

sql::Catalog catalog_for(const Arguments& arguments) {
  sql::Catalog catalog{.table_types = table_types()};
  for (const auto& [name, value] : arguments.parameters) catalog.parameters[name] = sql::text_constant(value);
  return catalog;
}

/// The same for the same statements and parameters, however they are spaced and commented, and whatever their
/// passwords. It names job directories, so it must never change.
std::string default_job_name(std::string_view text, const Arguments& arguments) {
  constexpr std::array<std::string_view, 5> kServers{"kafka://", "postgresql://", "postgres://", "trino://",
                                                     "presto://"};
  Encoder bytes;
  sql::syntax::Lexer lexer(text);
  bool follows_keyword = false;
  for (sql::syntax::Token token; (token = lexer.next()).kind != sql::syntax::Token::Kind::end;) {
    const std::string_view written = text.substr(token.span.begin, token.span.end - token.span.begin);
    const bool is_about_table = follows_keyword || std::ranges::any_of(kServers, [&](std::string_view start) {
                                  return token.text.starts_with(start);
                                });
    if (!token.is(";")) bytes.sized(is_about_table ? sql::syntax::without_credentials(written) : written);
    follows_keyword = token.is("TBLPROPERTIES") || token.is("LOCATION");
  }
  for (const auto& [name, value] : arguments.parameters) {
    bytes.sized(name);
    bytes.sized(value);
  }
  return fmt::format("sql-{:016x}", XXH3_64bits(bytes.view().data(), bytes.size()));
}

bool output_has_no_reader() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

}  // namespace

Runner::Runner(Arguments arguments)
    : arguments_(std::move(arguments)),
      logger_(arguments_.pipeline.log_level, arguments_.pipeline.log_sink = screen_.log_sink()),
      session_(catalog_for(arguments_), arguments_.settings) {}

int Runner::run(const std::string& text, const std::string& origin) {
  const UserContext context{.logger = &logger_};
  const UserScope scope(context);
  return detail::report_errors([&] {
    try {
      return run_script(text, printable(origin));
    } catch (const sql::SqlError& error) {
      // Its lines are harmless already.
      std::fputs(fmt::format("{}: {}\n", program_name(), error.what()).c_str(), stderr);
      return EXIT_FAILURE;
    } catch (const WaitInterrupted& interruption) {
      // As an endless job that is stopped.
      last_signal_ = interruption.signal;
      return EXIT_SUCCESS;
    }
  });
}

int Runner::run_script(const std::string& text, const std::string& origin) {
  const sql::Script script(text, origin);
  PipelineOptions options = arguments_.pipeline;
  if (options.job_name.empty()) options.job_name = default_job_name(text, arguments_);
  for (size_t next = 0; next < script.size();) {
    Job job(options);
    const PBegin begin = job.pipeline.begin();
    for (bool is_open = true; is_open && next < script.size(); ++next) {
      if (job.end > 0 && script.gives_rows(next)) break;
      const std::optional<sql::Query> query = session_.prepare(script, next, begin.builder());
      if (!query) continue;
      is_open = query->target && sql::traits_of(*query->plan).is_endless;
      if (job.end > 0 && !is_open) break;
      if (!query->target && std::exchange(begin.builder().is_distributed, false) && !query->plan->as<sql::Values>()) {
        throw GraphError(
            "the workers of a distributed runner cannot print a result; write it to files or a topic "
            "with INSERT INTO 'LOCATION' SELECT ...");
      }
      const sql::Result result = sql::apply_query(begin, *query, session_.settings());
      if (!query->target) print(*query, result, job);
      job.end = next + 1;
    }
    if (job.end == 0) break;
    const detail::Ending ending = run_job(job, next == script.size());
    last_signal_ = ending.signal;
    if (ending.code != EXIT_SUCCESS || ending.signal != 0) return ending.code;
  }
  return EXIT_SUCCESS;
}

void Runner::print(const sql::Query& query, const sql::Result& result, Job& job) {
  job.prints = true;
  if (query.is_report && arguments_.format != Format::jsonl) {
    job.display = plain_lines(screen_);
  } else if (arguments_.format != Format::table) {
    return print_result(result, arguments_.format == Format::csv ? PrintFormat::csv : PrintFormat::json_lines);
  } else {
    job.display = result.is_updating && Screen::can_redraw(STDOUT_FILENO) ? live_table(result, screen_)
                                                                          : growing_table(result, screen_);
  }
  send_to(result, job.display);
}

detail::Ending Runner::run_job(const Job& job, bool is_last) {
  PipelineOptions options = job.pipeline.options();
  if (!is_last) {
    // A script that is run again must not meet the checkpoint of a later statement.
    const std::string suffix = "statement-" + std::to_string(job.end);
    options.checkpoint_dir.empty() ? options.job_name += '-' + suffix : options.checkpoint_dir += '/' + suffix;
  }
  const Graph& graph = job.pipeline.graph();
  // What SHOW, DESCRIBE or EXPLAIN has found is printed here whatever the runner.
  if (job.prints) options.runner = PipelineOptions().runner;
  if (is_worker()) {
    // It serves the job or skips it, and has nothing to show.
    start_job(graph, options);
    return {};
  }
  if (options.print_graph) {
    std::fputs(export_graph(graph, *options.print_graph).c_str(), stdout);
    return {};
  }
  return detail::supervise([&] { return PipelineResult(start_job(graph, options)); }, !graph.is_bounded(), logger_,
                           [&](const PipelineResult& running) { watch(job, running); });
}

void Runner::watch(const Job& job, const PipelineResult& running) {
  monitor::StatusLine line(screen_, running, logger_);
  const auto finish = [&](bool is_complete) {
    line.erase();
    if (job.display) {
      job.display->refresh();
      if (!job.pipeline.graph().is_bounded()) screen_.keep();
    }
    screen_.erase();
    if (job.display && is_complete) job.display->finish();
  };
  try {
    while (running.wait_until_finish(monitor::StatusLine::kRefreshEvery) == JobState::running) {
      // As the next write would, which may be a long time coming.
      if (job.prints && output_has_no_reader()) std::raise(SIGPIPE);
      if (job.display) job.display->refresh();
      line.update();
    }
  } catch (...) {
    finish(false);
    throw;
  }
  finish(running.state() == JobState::done);
  if (const int64_t skipped = running.metrics().counter("tombstones"); skipped > 0)
    log::info("tombstones skipped: {}", skipped);
  // Rows that come at once are their own summary.
  if (!job.prints || line.has_run_long()) line.summarise();
}

}  // namespace millrace::cli
