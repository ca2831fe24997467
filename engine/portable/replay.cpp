#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/boot.hpp>
#include <millrace/engine/portable/replay.hpp>
#include <millrace/engine/portable/worker.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <sstream>
#include <thread>

namespace millrace::portable {
namespace {

using Answers = std::map<std::string, std::string>;

constexpr std::chrono::seconds kTimeToWindUp(2);

/// The way to one job. Only the program that wrote it reads it. Pipelines are numbered as they are made and jobs as
/// they start; only those of distributed runners count.
struct Launch {
  std::vector<std::string> arguments;
  std::string directory;
  Answers remembered;
  /// By pipeline.
  std::map<uint64_t, Answers> learned;
  uint64_t job = 0;
  std::string fingerprint;
  /// The rest of the file. Unless it is empty, it takes the place of --runner.
  std::string runner;
};

void encode(const Answers& answers, Encoder& out) {
  out.varint(answers.size());
  for (const auto& [question, answer] : answers) {
    out.sized(question);
    out.sized(answer);
  }
}

Answers decode_answers(Decoder& in) {
  Answers answers;
  for (uint64_t left = in.varint(); left > 0; --left) {
    const std::string_view question = in.sized();
    answers.emplace(question, in.sized());
  }
  return answers;
}

std::string encode(const Launch& launch) {
  Encoder out;
  out.raw(std::to_string(launch.arguments.size() - 1) + '\n');
  // Runners display the file's hash, against which a secret could otherwise be guessed.
  out.sized(random_name(32));
  out.varint(launch.arguments.size());
  for (const std::string& argument : launch.arguments) out.sized(argument);
  out.sized(launch.directory);
  encode(launch.remembered, out);
  out.varint(launch.learned.size());
  for (const auto& [pipeline, answers] : launch.learned) {
    out.varint(pipeline);
    encode(answers, out);
  }
  out.varint(launch.job);
  out.sized(launch.fingerprint);
  return std::string(out.view());
}

Launch decode_launch(std::string_view bytes) {
  Decoder in(bytes.substr(bytes.find('\n') + 1));
  in.sized();
  Launch launch;
  for (uint64_t left = in.varint(); left > 0; --left) launch.arguments.emplace_back(in.sized());
  launch.directory = in.sized();
  launch.remembered = decode_answers(in);
  for (uint64_t left = in.varint(); left > 0; --left) {
    const uint64_t pipeline = in.varint();
    launch.learned[pipeline] = decode_answers(in);
  }
  launch.job = in.varint();
  launch.fingerprint = in.sized();
  launch.runner = in.raw(in.remaining());
  return launch;
}

/// In a process that submits jobs.
class Recorder final : public ProgramReplay {
 public:
  explicit Recorder(std::span<char*> arguments) : launch_{.arguments = {arguments.begin(), arguments.end()}} {
    const std::unique_ptr<char, void (*)(void*)> directory(::getcwd(nullptr, 0), std::free);
    if (directory) launch_.directory = directory.get();
  }

  std::optional<int> boot(std::span<const char* const> arguments) override {
    boots_workers_ = true;
    return are_boot_flags(arguments) ? std::optional(portable::boot(arguments)) : std::nullopt;
  }

  bool is_worker() const override { return false; }

  std::string remember(const std::string& question, FunctionRef<std::string()> ask) override {
    std::string answer = ask();
    const std::lock_guard lock(mutex_);
    launch_.remembered[question] = answer;
    return answer;
  }

  void adopt(GraphBuilder& builder) override {
    const std::lock_guard lock(mutex_);
    pipeline_of_[&builder.graph()] = pipelines_++;
  }

  bool admit(const Graph& graph, const PipelineOptions& options) override {
    if (!is_distributed(options)) return true;
    const std::string fingerprint = graph.fingerprint();
    const std::lock_guard lock(mutex_);
    if (const auto made = pipeline_of_.find(&graph); made != pipeline_of_.end())
      launch_.learned[made->second] = graph.learned;
    last_job_of_[fingerprint] = jobs_++;
    return true;
  }

  std::string launch_file(const Graph& graph) {
    const std::lock_guard lock(mutex_);
    launch_.fingerprint = graph.fingerprint();
    launch_.job = last_job_of_[launch_.fingerprint];
    return encode(launch_);
  }

  bool boots_workers() const { return boots_workers_; }

 private:
  std::atomic<bool> boots_workers_ = false;
  std::mutex mutex_;
  Launch launch_;
  std::map<const Graph*, uint64_t> pipeline_of_;
  std::map<std::string, uint64_t> last_job_of_;
  uint64_t pipelines_ = 0;
  uint64_t jobs_ = 0;
};

/// In the child of boot().
class Replayer final : public ProgramReplay {
 public:
  Replayer(const std::string& variable, std::span<char*> arguments) {
    std::istringstream lines(variable);
    int launch = -1;
    (lines >> launch >> report_).ignore();
    for (std::string* part : {&address_.id, &address_.control_endpoint, &address_.logging_endpoint})
      std::getline(lines, *part);
    ::fcntl(report_, F_SETFD, FD_CLOEXEC);

    const Descriptor file(launch);
    std::string bytes(std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0), '\0');
    if (::pread(file.get(), bytes.data(), bytes.size(), 0) < 0) throw_errno("read", "the launch file");
    launch_ = decode_launch(bytes);

    for (size_t at = 0; at < arguments.size(); ++at) arguments[at] = launch_.arguments.at(at).data();
    program_invocation_name = arguments[0];
    program_invocation_short_name = arguments[0] + (launch_.arguments[0].rfind('/') + 1);
    // Another machine need not have it.
    [[maybe_unused]] const int result = ::chdir(launch_.directory.c_str());
  }

  std::optional<int> boot(std::span<const char* const> /*arguments*/) override { return std::nullopt; }

  bool is_worker() const override { return true; }

  std::string remember(const std::string& question, FunctionRef<std::string()> ask) override {
    const auto known = launch_.remembered.find(question);
    return known != launch_.remembered.end() ? known->second : ask();
  }

  void adopt(GraphBuilder& builder) override {
    const auto known = launch_.learned.find(pipelines_++);
    if (known != launch_.learned.end()) builder.recall = [&answers = known->second] { return answers; };
  }

  bool admit(const Graph& graph, const PipelineOptions& options) override {
    // A transform that is being served may run a pipeline of its own.
    if (!is_distributed(options)) return is_serving_;
    if (jobs_++ != launch_.job) return false;
    if (graph.fingerprint() != launch_.fingerprint) {
      end("on a worker, the program built another graph than the one that it submitted. A graph may depend only on "
          "the program's options, and on what it finds out through learn() or remember()");
    }
    report({&kServing, 1});
    is_serving_ = true;
    PipelineOptions served = options;
    if (!launch_.runner.empty()) served.runner = launch_.runner;
    try {
      serve(graph, served, address_, {}, [this] {
        // User code that is stuck must not keep the process alive.
        std::thread([this] {
          std::this_thread::sleep_for(kTimeToWindUp);
          end({});
        }).detach();
      });
    } catch (const std::exception& error) {
      end(error.what());
    }
    end({});
  }

 private:
  void report(std::string_view text) const {
    [[maybe_unused]] const ssize_t result = ::write(report_, text.data(), text.size());
  }

  /// The rest of the program is for the submitting process alone, so this one waits to be killed.
  [[noreturn]] void end(const std::string& problem) {
    if (has_ended_.test_and_set()) wait_to_be_killed();
    std::fflush(stdout);
    report(kEnded + problem);
    ::close(report_);
    wait_to_be_killed();
  }

  [[noreturn]] static void wait_to_be_killed() {
    while (true) ::pause();
  }

  Launch launch_;
  WorkerAddress address_;
  int report_ = -1;
  std::atomic<uint64_t> pipelines_ = 0;
  std::atomic<uint64_t> jobs_ = 0;
  std::atomic<bool> is_serving_ = false;
  std::atomic_flag has_ended_;
};

Recorder& recorder() { return dynamic_cast<Recorder&>(*ProgramReplay::instance()); }

}  // namespace

void install_replay(std::span<char*> arguments) {
  // Never destroyed: main()'s arguments may point into it.
  if (const char* variable = std::getenv(kWorkerVariable)) {
    ProgramReplay::instance() = new Replayer(variable, arguments);
    ::unsetenv(kWorkerVariable);
  } else {
    ProgramReplay::instance() = new Recorder(arguments);
  }
}

std::string launch_file(const Graph& graph) { return recorder().launch_file(graph); }

std::string launch_file_for(const std::string& runner, const std::string& file) { return file + runner; }

bool program_boots_workers() { return recorder().boots_workers(); }

}  // namespace millrace::portable
