#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/portable/boot.hpp>
#include <millrace/engine/portable/boot_child.hpp>
#include <millrace/engine/portable/channel.hpp>
#include <millrace/engine/portable/child_process.hpp>
#include <millrace/engine/portable/sha256.hpp>

#include <org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h>
#include <org/apache/beam/model/fn_execution/v1/beam_provision_api.grpc.pb.h>
#include <org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <thread>

namespace millrace::portable {
namespace {

namespace beam = org::apache::beam::model::pipeline::v1;
namespace fn = org::apache::beam::model::fn_execution::v1;
namespace jobs = org::apache::beam::model::job_management::v1;
namespace fs = std::filesystem;

constexpr size_t kHashDigits = 64;
constexpr std::chrono::seconds kPatience(60);
constexpr std::chrono::days kKeptUnused(7);

/// The value of --name=value or --name value, or nothing. Runners add flags over time, so others are ignored.
std::string flag(std::span<const char* const> arguments, const std::string& name) {
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string_view word = arguments[at];
    std::string_view value;
    if (word == "--" + name && at + 1 < arguments.size()) value = arguments[at + 1];
    if (word.starts_with("--" + name + '=')) value = word.substr(name.size() + 3);
    // Prism quotes the id, as if for a shell.
    if (value.size() > 1 && value.starts_with('\'') && value.ends_with('\'')) value = value.substr(1, value.size() - 2);
    if (!value.empty()) return std::string(value);
  }
  return {};
}

struct Call : grpc::ClientContext {
  explicit Call(const std::string& worker_id) { AddMetadata("worker_id", worker_id); }
};

void check(const grpc::Status& status, const std::string& action) {
  if (!status.ok()) throw Error("cannot " + action + ": " + status.error_message());
}

/// Holds SHA256/NAME for every file that this user's workers have fetched lately. They are run unchecked, so nobody
/// else may write there.
fs::path open_cache() {
  fs::path cache = fs::temp_directory_path() / ("millrace-workers-" + std::to_string(::geteuid()));
  if (::mkdir(cache.c_str(), S_IRWXU) != 0 && errno != EEXIST) checked(-1, "create " + cache.string());
  struct stat info{};
  checked(::lstat(cache.c_str(), &info), "look at " + cache.string());
  if (!S_ISDIR(info.st_mode) || info.st_uid != ::geteuid() || (info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(cache.string() + " is not a folder of this user's alone; remove it, or set $TMPDIR");
  }
  return cache;
}

void remove_unused(const fs::path& cache) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache, ignored)) {
    const auto used = entry.last_write_time(ignored);
    if (!ignored && used < fs::file_time_type::clock::now() - kKeptUnused) fs::remove_all(entry, ignored);
  }
}

class Fetcher {
 public:
  Fetcher(std::string worker_id, const std::string& endpoint)
      : worker_id_(std::move(worker_id)), service_(jobs::ArtifactRetrievalService::NewStub(open_channel(endpoint))) {}

  FetchedProgram fetch_all(const fn::ProvisionInfo& info) {
    jobs::ResolveArtifactsRequest request;
    *request.mutable_artifacts() = info.dependencies();
    jobs::ResolveArtifactsResponse resolved;
    Call call(worker_id_);
    check(service_->ResolveArtifacts(&call, request, &resolved), "list the staged files");
    for (const beam::ArtifactInformation& artifact : resolved.replacements()) fetch(artifact);
    if (fetched_.program.empty() || fetched_.launch.empty()) throw Error("the job has staged no Millrace program");
    remove_unused(cache_);
    return fetched_;
  }

 private:
  void fetch(const beam::ArtifactInformation& artifact) {
    beam::ArtifactStagingToRolePayload role;
    if (artifact.role_urn() != "beam:artifact:role:staging_to:v1" || !role.ParseFromString(artifact.role_payload()))
      return;
    const std::string& staged = role.staged_name();
    if (staged.find_first_not_of("0123456789abcdef") != kHashDigits || staged[kHashDigits] != '-' ||
        staged.find('/') != std::string::npos) {
      return;
    }
    const std::string hash = staged.substr(0, kHashDigits);
    const std::string name = staged.substr(kHashDigits + 1);
    // This one holds secrets, and stays off the disk.
    if (name == kStagedLaunch) return download(artifact, name, hash, [&](auto bytes) { fetched_.launch += bytes; });

    const fs::path file = cache_ / hash / name;
    fs::create_directory(file.parent_path());
    fs::last_write_time(file.parent_path(), fs::file_time_type::clock::now());
    if (!fs::exists(file)) store(artifact, file, hash);
    if (name == kStagedProgram) {
      fetched_.program = file;
    } else if (name == kStagedLoader) {
      fetched_.loader = file;
    } else {
      fetched_.library_path += (fetched_.library_path.empty() ? "" : ":") + file.parent_path().string();
    }
  }

  /// Other workers may be storing the same file.
  void store(const beam::ArtifactInformation& artifact, const fs::path& file, const std::string& hash) {
    std::string partial = file.string() + ".XXXXXX";
    const std::string action = "write " + file.string();
    try {
      const std::unique_ptr<FILE, int (*)(FILE*)> out(::fdopen(checked(::mkstemp(partial.data()), action), "w"),
                                                      std::fclose);
      download(artifact, file.filename(), hash, [&](std::string_view bytes) {
        if (std::fwrite(bytes.data(), 1, bytes.size(), out.get()) != bytes.size()) checked(-1, action);
      });
      checked(std::fflush(out.get()), action);
      checked(::fchmod(::fileno(out.get()), S_IRUSR | S_IXUSR), action);
      checked(::fdatasync(::fileno(out.get())), action);
    } catch (...) {
      ::unlink(partial.c_str());
      throw;
    }
    fs::rename(partial, file);
  }

  void download(const beam::ArtifactInformation& artifact, const std::string& name, const std::string& hash,
                FunctionRef<void(std::string_view)> take) {
    jobs::GetArtifactRequest request;
    *request.mutable_artifact() = artifact;
    Call call(worker_id_);
    const auto stream = service_->GetArtifact(&call, request);
    Sha256 digest;
    for (jobs::GetArtifactResponse part; stream->Read(&part);) {
      digest.add(part.data());
      take(part.data());
    }
    check(stream->Finish(), "fetch the staged file " + name + ", which the runner's machines must all be able to read");
    if (digest.finish() != hash) throw Error("the staged file " + name + " has changed on its way to the worker");
  }

  std::string worker_id_;
  std::unique_ptr<jobs::ArtifactRetrievalService::Stub> service_;
  fs::path cache_ = open_cache();
  FetchedProgram fetched_;
};

/// Takes and drops a runner's elements for as long as it lives.
class DataDrain {
 public:
  DataDrain(const std::string& worker_id, const std::string& endpoint)
      : call_(worker_id), thread_([this, endpoint] {
          const auto service = fn::BeamFnData::NewStub(open_channel(endpoint));
          const auto stream = service->Data(&call_);
          for (fn::Elements elements; stream->Read(&elements);) {
          }
        }) {}
  ~DataDrain() { call_.TryCancel(); }

 private:
  Call call_;
  std::jthread thread_;
};

/// Runners show a bundle's error, but not what a worker printed. They read the error only once the worker has connected
/// for data.
void fail_every_bundle(const WorkerAddress& address, const std::string& problem) {
  const auto service = fn::BeamFnControl::NewStub(open_channel(address.control_endpoint));
  Call call(address.id);
  const auto stream = service->Control(&call);
  std::optional<DataDrain> drain;
  for (fn::InstructionRequest request; stream->Read(&request);) {
    if (request.has_process_bundle() && !drain) {
      fn::GetProcessBundleDescriptorRequest question;
      question.set_process_bundle_descriptor_id(request.process_bundle().process_bundle_descriptor_id());
      fn::ProcessBundleDescriptor descriptor;
      Call asking(address.id);
      if (!service->GetProcessBundleDescriptor(&asking, question, &descriptor).ok()) return;
      for (const auto& [id, transform] : descriptor.transforms()) {
        fn::RemoteGrpcPort port;
        if (drain || transform.spec().urn() != "beam:runner:source:v1") continue;
        if (port.ParseFromString(transform.spec().payload()))
          drain.emplace(address.id, port.api_service_descriptor().url());
      }
    }
    fn::InstructionResponse response;
    response.set_instruction_id(request.instruction_id());
    response.set_error(problem);
    stream->Write(response);
  }
}

/// Fills in `address` as soon as it is known.
ChildEnding run_worker(std::span<const char* const> arguments, WorkerAddress& address) {
  const int parent = ::getppid();
  if (!are_boot_flags(arguments)) throw Error("a runner starts this program, with --id and --provision_endpoint");
  address.id = flag(arguments, "id");
  const std::string provision_endpoint = flag(arguments, "provision_endpoint");
  Call call(address.id);
  call.set_wait_for_ready(true);
  call.set_deadline(std::chrono::system_clock::now() + kPatience);
  fn::GetProvisionInfoResponse response;
  check(fn::ProvisionService::NewStub(open_channel(provision_endpoint))->GetProvisionInfo(&call, {}, &response),
        "reach the runner at " + provision_endpoint);
  const fn::ProvisionInfo& info = response.info();
  const auto endpoint = [&](const beam::ApiServiceDescriptor& provided, const std::string& name) {
    return provided.url().empty() ? flag(arguments, name) : provided.url();
  };
  address.control_endpoint = endpoint(info.control_endpoint(), "control_endpoint");
  address.logging_endpoint = endpoint(info.logging_endpoint(), "logging_endpoint");
  if (address.control_endpoint.empty()) throw Error("the runner has named no control endpoint");
  const FetchedProgram fetched =
      Fetcher(address.id, endpoint(info.artifact_endpoint(), "artifact_endpoint")).fetch_all(info);
  return run_child(fetched, address, parent);
}

}  // namespace

bool are_boot_flags(std::span<const char* const> arguments) {
  return !flag(arguments, "provision_endpoint").empty() && !flag(arguments, "id").empty();
}

int boot(std::span<const char* const> arguments) {
  WorkerAddress address;
  ChildEnding ending;
  try {
    ending = run_worker(arguments, address);
  } catch (const std::exception& error) {
    ending.problem = error.what();
  }
  if (ending.problem.empty()) return EXIT_SUCCESS;
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, ending.problem.c_str());
  if (!ending.has_served && !address.control_endpoint.empty()) fail_every_bundle(address, ending.problem);
  return EXIT_FAILURE;
}

}  // namespace millrace::portable
