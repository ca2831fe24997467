#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/followed_job.hpp>
#include <millrace/engine/portable/job_server.hpp>
#include <millrace/engine/portable/staging.hpp>

#include <fcntl.h>
#include <netinet/in.h>

#include <filesystem>
#include <fstream>

namespace millrace::portable {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_to_expose(const std::string& cause) {
  throw Error("a job server cannot be kept from other hosts here: " + cause +
              ". Start one yourself where that is safe, and give --jobEndpoint");
}

std::string free_port() {
  const Descriptor probe(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  checked(::bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "find a free port");
  checked(::getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "find a free port");
  return std::to_string(ntohs(address.sin_port));
}

std::string java_program() {
  const char* home = std::getenv("JAVA_HOME");
  return home != nullptr && *home != '\0' ? std::string(home) + "/bin/java" : "java";
}

std::string yaml_text(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + '\'';
}

}  // namespace

JobServer::Folder::Folder(const std::string& parent) : path((fs::absolute(parent) / "millrace-job-XXXXXX").string()) {
  local_file_system()->create_directory(parent);
  if (::mkdtemp(path.data()) == nullptr) throw_errno("create a folder in", parent);
}

JobServer::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

JobServer::JobServer(const PipelineOptions& options) : scratch_(fs::temp_directory_path()) {
  if (!fs::exists(options.job_server)) throw OptionError("--jobServer: there is no " + printable(options.job_server));
  const std::string port = free_port();
  endpoint_ = "127.0.0.1:" + port;
  ChildCommand command = command_for(options, port);
  const std::string log = scratch_.path + "/log";
  const Descriptor output(
      checked(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR), "create " + log));
  command.output = command.errors = output.get();
  try {
    process_.emplace(command);
  } catch (const Error& error) {
    refuse_to_expose(error.what());
  }
}

ChildCommand JobServer::command_for(const PipelineOptions& options, const std::string& port) {
  const std::string path = fs::absolute(options.job_server);
  if (uses_runner(options, "PrismRunner")) return {.words = {path, "--job_port", port, "--serve_http=false"}};

  if (!options.temp_location.empty()) {
    // The cluster's machines read it, perhaps as another user: the folder around it says who may.
    const fs::perms readable =
        fs::perms::group_read | fs::perms::group_exec | fs::perms::others_read | fs::perms::others_exec;
    fs::permissions(staging_.emplace(options.temp_location).path,
                    fs::status(options.temp_location).permissions() & readable, fs::perm_options::add);
  }
  ChildCommand command{.words = {java_program(), "-Djava.io.tmpdir=" + scratch_.path, "-XX:-UsePerfData",
                                 "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dspark.ui.enabled=false"},
                       .variables = {"SPARK_LOCAL_IP=127.0.0.1"}};
  const auto add = [&](std::initializer_list<std::string> words) { command.words.insert(command.words.end(), words); };
  for (const std::string package : {"java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch"}) {
    add({"--add-opens=java.base/" + package + "=ALL-UNNAMED"});
  }
  add({"-cp", fs::is_directory(path) ? path + "/*" : path});
  if (uses_runner(options, "FlinkRunner")) {
    add({"org.apache.beam.runners.flink.FlinkJobServerDriver", "--flink-master", "[local]"});
    // Beam passes the option on only to a cluster. A local Flink would start afresh.
    if (const std::string savepoint = savepoint_path(options); !savepoint.empty() && has_local_master(options)) {
      local_file_system()
          ->append(scratch_.path + "/config.yaml")
          ->write("execution.savepoint.path: " + yaml_text(savepoint) + '\n');
      add({"--flink-conf-dir", scratch_.path});
    }
  } else {
    add({"org.apache.beam.runners.spark.SparkJobServerDriver", "--spark-master-url",
         "local[" + (options.parallelism > 0 ? std::to_string(options.parallelism) : "*") + "]"});
  }
  add({"--job-host", "127.0.0.1", "--job-port", port, "--artifact-port", "0", "--expansion-port", "-1",
       "--artifacts-dir", (staging_ ? staging_->path : scratch_.path) + "/staged"});
  return command;
}

void JobServer::check() const {
  if (const int obstacle = process_->obstacle()) {
    refuse_to_expose("cannot act on its sockets: " + std::generic_category().message(obstacle));
  }
  if (!process_->has_ended()) return;
  constexpr std::streamoff kTail = 8192;
  std::ifstream log(scratch_.path + "/log", std::ios::ate);
  log.seekg(std::max<std::streamoff>(log.tellg() - kTail, 0));
  const std::string tail(std::istreambuf_iterator<char>(log), {});
  const std::string cause = tail.find("\nCaused by: ") != std::string::npos ? cause_in(tail) : last_line(tail);
  throw Error("the job server has ended" + (cause.empty() ? "" : ": " + cause));
}

}  // namespace millrace::portable
