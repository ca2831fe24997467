#include <millrace/connectors/database/postgres/pq.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/connectors/database/tcp_settings.hpp>
#include <millrace/engine/base/shared_library.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/local.hpp>

#include <libpq-fe.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <functional>

namespace millrace::database::pq {
namespace {

using Cause = DatabaseError::Cause;
using Clock = std::chrono::steady_clock;

const SharedLibrary kLibpq("libpq.so.5", "PostgreSQL");

#define MILLRACE_PQ(name) const decltype(&PQ##name) name = kLibpq.find<decltype(&PQ##name)>("PQ" #name)
struct Functions {
  MILLRACE_PQ(conndefaults);
  MILLRACE_PQ(conninfoFree);
  MILLRACE_PQ(connectStartParams);
  MILLRACE_PQ(connectPoll);
  MILLRACE_PQ(connectionNeedsPassword);
  MILLRACE_PQ(setErrorVerbosity);
  MILLRACE_PQ(setNoticeProcessor);
  MILLRACE_PQ(setnonblocking);
  MILLRACE_PQ(finish);
  MILLRACE_PQ(status);
  MILLRACE_PQ(transactionStatus);
  MILLRACE_PQ(serverVersion);
  MILLRACE_PQ(socket);
  MILLRACE_PQ(errorMessage);
  MILLRACE_PQ(sendQuery);
  MILLRACE_PQ(sendQueryParams);
  MILLRACE_PQ(flush);
  MILLRACE_PQ(consumeInput);
  MILLRACE_PQ(isBusy);
  MILLRACE_PQ(getResult);
  MILLRACE_PQ(getCopyData);
  MILLRACE_PQ(putCopyData);
  MILLRACE_PQ(putCopyEnd);
  MILLRACE_PQ(freemem);
  MILLRACE_PQ(getCancel);
  MILLRACE_PQ(cancel);
  MILLRACE_PQ(freeCancel);
  MILLRACE_PQ(clear);
  MILLRACE_PQ(resultStatus);
  MILLRACE_PQ(resultErrorField);
  MILLRACE_PQ(ntuples);
  MILLRACE_PQ(nfields);
  MILLRACE_PQ(fname);
  MILLRACE_PQ(ftype);
  MILLRACE_PQ(fmod);
  MILLRACE_PQ(ftable);
  MILLRACE_PQ(ftablecol);
  MILLRACE_PQ(getisnull);
  MILLRACE_PQ(getvalue);
  MILLRACE_PQ(getlength);
  MILLRACE_PQ(cmdTuples);
};
#undef MILLRACE_PQ

const Functions& libpq() {
  static const Functions functions;
  return functions;
}

/// Where libpq 15 has no default but a file that few people have.
std::string trusted_authorities() {
  const char* const home = std::getenv("HOME");
  const std::string own = std::string(home != nullptr ? home : "") + "/.postgresql/root.crt";
  for (const char* const named : {std::getenv("PGSSLROOTCERT"), std::getenv("SSL_CERT_FILE")}) {
    if (named != nullptr && *named != '\0') return named;
  }
  for (const char* const path :
       {own.c_str(), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return {};
}

using Parameters = std::vector<std::pair<const char*, std::string>>;

void add_tcp_settings(const DatabaseConnection& settings, Parameters& parameters) {
  // These have PGSERVICE's entry in them.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> defaults(libpq().conndefaults(),
                                                                                libpq().conninfoFree);
  const auto has_default = [&](std::string_view name) {
    for (const PQconninfoOption* one = defaults.get(); one != nullptr && one->keyword != nullptr; ++one) {
      if (name == one->keyword) return one->val != nullptr;
    }
    return false;
  };
  for (const auto& [name, usual] : kTcpSettings) {
    if (const auto given = settings.tcp.find(name); given != settings.tcp.end()) {
      parameters.emplace_back(name, std::to_string(given->second));
    } else if (!has_default(name)) {
      parameters.emplace_back(name, std::to_string(usual));
    }
  }
}

Parameters parameters_of(const DatabaseConnection& settings) {
  // In the order of DatabaseTls. With "allow", a server on this machine gets TLS only if it insists.
  constexpr std::array kModes{"allow", "verify-full", "require", "disable"};
  const DatabaseTls tls = settings.effective_tls();
  const bool finds_authorities = tls == DatabaseTls::verify && settings.ca_file.empty();
  Parameters parameters{{"host", settings.host},
                        {"port", settings.port != 0 ? std::to_string(settings.port) : ""},
                        {"user", settings.user},
                        {"password", settings.password.reveal()},
                        {"dbname", settings.catalog},
                        {"sslmode", kModes.at(static_cast<size_t>(tls))},
                        {"sslrootcert", finds_authorities ? trusted_authorities() : settings.ca_file},
                        {"gssencmode", "disable"},
                        {"client_encoding", "UTF8"},
                        {"fallback_application_name", "millrace"}};
  add_tcp_settings(settings, parameters);
  return parameters;
}

/// A lost connection, a server that is stopping, starting or full, a conflict, a deadlock or a lock that was not had.
bool is_passing(std::string_view state) {
  return (state.starts_with("08") && state != "08P01") || state == "57P01" || state == "57P02" || state == "57P03" ||
         state == "57P05" || state == "25P03" || state == "53300" || state == "40001" || state == "40P01" ||
         state == "55P03";
}

std::string first_line(std::string_view text) { return printable(text.substr(0, text.find('\n'))); }

}  // namespace

void Result::Clear::operator()(pg_result* result) const { libpq().clear(result); }
size_t Result::rows() const { return static_cast<size_t>(libpq().ntuples(result_.get())); }
size_t Result::columns() const { return static_cast<size_t>(libpq().nfields(result_.get())); }

Result::ColumnInfo Result::column(size_t position) const {
  const Functions& pq = libpq();
  const PGresult* const result = result_.get();
  const auto at = static_cast<int>(position);
  return {pq.fname(result, at), pq.ftype(result, at), pq.fmod(result, at), pq.ftable(result, at),
          pq.ftablecol(result, at)};
}

std::optional<std::string_view> Result::get(size_t row, size_t position) const {
  const Functions& pq = libpq();
  const auto line = static_cast<int>(row);
  const auto at = static_cast<int>(position);
  if (pq.getisnull(result_.get(), line, at) != 0) return std::nullopt;
  return std::string_view(pq.getvalue(result_.get(), line, at), pq.getlength(result_.get(), line, at));
}

int64_t Result::integer(size_t row, size_t position) const {
  const std::string_view digits = get(row, position).value_or("");
  int64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

uint64_t Result::affected_rows() const { return http::parse_number(libpq().cmdTuples(result_.get())).value_or(0); }

/// Waits for a socket or a stop.
struct Connection::Waiter {
  explicit Waiter(std::stop_token token)
      : stop(std::move(token)),
        event(eventfd(0, EFD_CLOEXEC)),
        on_stop(stop, [this] { eventfd_write(event.get(), 1); }) {
    if (event.get() < 0) throw_errno("create", "an eventfd");
  }

  /// False if the time ran out.
  bool wait(int socket, short events, int milliseconds = -1) const {
    std::array<pollfd, 2> descriptors{{{socket, events, 0}, {event.get(), POLLIN, 0}}};
    const int ready = poll(descriptors.data(), descriptors.size(), milliseconds);
    if (ready < 0 && errno != EINTR) throw_errno("wait for", "a database");
    if (stop.stop_requested()) throw Stopped();
    return ready > 0;
  }

  std::stop_token stop;
  Descriptor event;
  std::stop_callback<std::function<void()>> on_stop;
};

void Connection::Finish::operator()(pg_conn* connection) const {
  const Functions& pq = libpq();
  if (pq.transactionStatus(connection) == PQTRANS_ACTIVE) {
    const std::unique_ptr<PGcancel, decltype(pq.freeCancel)> request(pq.getCancel(connection), pq.freeCancel);
    std::array<char, 256> ignored{};
    if (request) pq.cancel(request.get(), ignored.data(), ignored.size());
  }
  pq.finish(connection);
}

Connection::Connection(const DatabaseConnection& settings, std::stop_token stop)
    : description_(settings.description()), waiter_(std::make_unique<Waiter>(std::move(stop))) {
  connect(settings);
  std::string script =
      "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;"
      "SET bytea_output = 'hex'; SET standard_conforming_strings = on;";
  // A statement then also ends when this process is killed. Servers on Windows refuse the setting.
  if (server_version() >= 140000) {
    script +=
        "DO $$ BEGIN SET client_connection_check_interval = '2s'; "
        "EXCEPTION WHEN invalid_parameter_value THEN END $$;";
  }
  if (!settings.schema.empty()) {
    script += fmt::format(
        "SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', {}, "
        "NULLIF(pg_catalog.current_setting('search_path'), '')), false)",
        quote_text(DatabaseKind::postgresql, quote_name(settings.schema)));
  }
  execute_script(script);
}

Connection::~Connection() = default;

void Connection::connect(const DatabaseConnection& settings) {
  const Functions& pq = libpq();
  const auto parameters = parameters_of(settings);
  std::vector<const char*> names(parameters.size() + 1);
  std::vector<const char*> values(parameters.size() + 1);
  for (size_t i = 0; i < parameters.size(); ++i) {
    names[i] = parameters[i].first;
    values[i] = parameters[i].second.c_str();
  }
  connection_.reset(pq.connectStartParams(names.data(), values.data(), 0));
  if (!connection_) throw std::bad_alloc();
  PGconn* const connection = connection_.get();
  pq.setNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  // Only so does a refusal's text have its SQLSTATE.
  pq.setErrorVerbosity(connection, PQERRORS_VERBOSE);
  const Clock::time_point deadline = Clock::now() + settings.timeout;
  for (PostgresPollingStatusType state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK;) {
    if (pq.status(connection) == CONNECTION_BAD) fail_to_connect(settings);
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) throw DatabaseError(fmt::format("{} does not answer", description_), Cause::unreachable);
    if (waiter_->wait(pq.socket(connection), state == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                      static_cast<int>(std::min<int64_t>(left, INT32_MAX))))
      state = pq.connectPoll(connection);
  }
  pq.setErrorVerbosity(connection, PQERRORS_DEFAULT);
  pq.setnonblocking(connection, 1);
}

void Connection::fail_to_connect(const DatabaseConnection& settings) const {
  constexpr std::string_view kFatal = "FATAL:  ";
  constexpr size_t kStateSize = 5;
  std::string_view text = libpq().errorMessage(connection_.get());
  const auto says = [&](std::string_view words) { return text.find(words) != std::string_view::npos; };
  if (libpq().connectionNeedsPassword(connection_.get()) != 0) {
    throw DatabaseError(fmt::format(
        "{} asks for a password, and none was given; set PGPASSWORD, or password_env or password_file", description_));
  }
  // After a try without TLS and one with, the last refusal counts.
  if (const size_t at = text.rfind(kFatal); at != std::string_view::npos) {
    text.remove_prefix(at + kFatal.size());
    const std::string state(text.find(": ") == kStateSize ? text.substr(0, kStateSize) : "");
    throw DatabaseError(fmt::format("{} refused the connection: {}", description_,
                                    first_line(text.substr(state.empty() ? 0 : kStateSize + 2))),
                        is_passing(state) ? Cause::interrupted : Cause::refused, state);
  }
  const char* advice = "";
  if (says("certificate")) advice = "; name the server's certificate authority in ca_file";
  if (says("does not support SSL") && settings.effective_tls() != DatabaseTls::automatic)
    advice = "; to send everything in clear, set tls to off";
  const bool is_refused = *advice != '\0' || says("invalid ");
  const bool has_broken = says("closed the connection") || says("EOF") || says("reset by peer");
  throw DatabaseError(fmt::format("cannot connect to {}: {}{}", description_, first_line(text), advice),
                      is_refused   ? Cause::refused
                      : has_broken ? Cause::interrupted
                                   : Cause::unreachable);
}

void Connection::fail(const Result* result) const {
  const Functions& pq = libpq();
  const auto field = [&](int code) {
    const char* const text = result != nullptr ? pq.resultErrorField(result->result_.get(), code) : nullptr;
    return printable(text != nullptr ? text : "");
  };
  const std::string state = field(PG_DIAG_SQLSTATE);
  if (state.empty()) {
    throw DatabaseError(
        fmt::format("lost the connection to {}: {}", description_, first_line(pq.errorMessage(connection_.get()))),
        Cause::interrupted);
  }
  std::string text = fmt::format("{}: {}", description_, field(PG_DIAG_MESSAGE_PRIMARY));
  for (const char more : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (!field(more).empty()) text += (text.ends_with('.') ? " " : ". ") + field(more);
  }
  throw DatabaseError(text, is_passing(state) ? Cause::interrupted : Cause::refused, state);
}

void Connection::flush() {
  const Functions& pq = libpq();
  for (int left = 0; (left = pq.flush(connection_.get())) != 0;) {
    if (left < 0) fail();
    // The server may itself be stuck in a write.
    waiter_->wait(pq.socket(connection_.get()), POLLIN | POLLOUT);
    if (pq.consumeInput(connection_.get()) == 0) fail();
  }
}

void Connection::receive() {
  if (libpq().status(connection_.get()) == CONNECTION_BAD) fail();
  waiter_->wait(libpq().socket(connection_.get()), POLLIN);
  if (libpq().consumeInput(connection_.get()) == 0) fail();
}

void Connection::send(const std::string& sql, const std::vector<Parameter>& parameters, Format results) {
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const Parameter& parameter : parameters) {
    const std::string_view bytes = parameter.bytes ? *parameter.bytes : std::string_view();
    if (bytes.size() > INT32_MAX || (parameter.format == Format::text && bytes.find('\0') != std::string_view::npos))
      throw DatabaseError("PostgreSQL takes no text that holds a NUL, and no value of 2 GiB");
    values.push_back(bytes.data());
    sizes.push_back(static_cast<int>(bytes.size()));
    formats.push_back(static_cast<int>(parameter.format));
  }
  if (libpq().sendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(),
                              sizes.data(), formats.data(), static_cast<int>(results)) == 0)
    fail();
  flush();
}

Result Connection::next_result() {
  while (libpq().isBusy(connection_.get()) != 0) receive();
  return Result(libpq().getResult(connection_.get()));
}

Result Connection::last_result(std::optional<Result> first) {
  const Functions& pq = libpq();
  Result last(nullptr);
  for (Result next = first ? std::move(*first) : next_result(); next.result_; next = next_result()) {
    last = std::move(next);
    const ExecStatusType status = pq.resultStatus(last.result_.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) throw Error("a COPY was run as a plain statement");
    if (status != PGRES_FATAL_ERROR) continue;
    try {
      while (next_result().result_) {
      }
    } catch (const DatabaseError&) {
      // The server hung up, and has said why.
      fail(&last);
    }
    fail(&last);
  }
  return last;
}

Result Connection::execute(const std::string& sql, const std::vector<Parameter>& parameters, Format results) {
  send(sql, parameters, results);
  return last_result();
}

Result Connection::execute_script(const std::string& sql) {
  if (libpq().sendQuery(connection_.get(), sql.c_str()) == 0) fail();
  flush();
  return last_result();
}

void Connection::begin_copy(const std::string& sql, int expected_status) {
  send(sql, {}, Format::text);
  Result first = next_result();
  if (static_cast<int>(libpq().resultStatus(first.result_.get())) == expected_status) return;
  last_result(std::move(first));
  throw Error("a plain statement was run as a COPY");
}

void Connection::copy_out(const std::string& sql, FunctionRef<void(std::string_view)> take) {
  const Functions& pq = libpq();
  begin_copy(sql, PGRES_COPY_OUT);
  for (;;) {
    char* bytes = nullptr;
    const int size = pq.getCopyData(connection_.get(), &bytes, 1);
    const std::unique_ptr<char, decltype(pq.freemem)> owner(bytes, pq.freemem);
    if (size > 0) {
      take({bytes, static_cast<size_t>(size)});
    } else if (size == 0) {
      receive();
    } else if (size == -1) {
      break;
    } else {
      fail();
    }
  }
  last_result();
}

void Connection::begin_copy_in(const std::string& sql) { begin_copy(sql, PGRES_COPY_IN); }

void Connection::put(std::string_view bytes) {
  constexpr size_t kLargestMessage = size_t{256} << 10;
  for (size_t at = 0; at < bytes.size(); at += kLargestMessage) {
    const std::string_view piece = bytes.substr(at, kLargestMessage);
    if (libpq().putCopyData(connection_.get(), piece.data(), static_cast<int>(piece.size())) != 1) fail();
    flush();
  }
}

uint64_t Connection::end_copy_in() {
  if (libpq().putCopyEnd(connection_.get(), nullptr) != 1) fail();
  flush();
  return last_result().affected_rows();
}

int Connection::server_version() const { return libpq().serverVersion(connection_.get()); }

}  // namespace millrace::database::pq
