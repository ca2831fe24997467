#include <millrace/engine/base/shared_library.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/portable/boot.hpp>
#include <millrace/engine/portable/replay.hpp>
#include <millrace/engine/portable/sha256.hpp>
#include <millrace/engine/portable/staging.hpp>

#include <link.h>
#include <org/apache/beam/model/pipeline/v1/beam_runner_api.pb.h>
#include <sys/auxv.h>

namespace millrace::portable {
namespace {

StagedFile hashed(std::string_view name, StagedFile file) {
  Sha256 digest;
  read_staged(file, [&](std::string_view bytes) { digest.add(bytes); });
  file.sha256 = digest.finish();
  file.name = file.sha256 + '-' + std::string(name);
  return file;
}

StagedFile staged_launch(std::string bytes) {
  return hashed(kStagedLaunch, {.bytes = std::move(bytes), .is_secret = true});
}

/// The loader's and the libraries' paths, by the names that they are staged under.
std::map<std::string, std::string> loaded_objects() {
  using Paths = std::map<std::string, std::string>;
  Paths paths;
  const auto note = [](dl_phdr_info* object, size_t /*size*/, void* out) {
    const std::string path = object->dlpi_name;
    // The program has no name here, and the kernel's own library no path.
    const size_t slash = path.rfind('/');
    if (slash == std::string::npos) return 0;
    const bool is_loader = object->dlpi_addr == ::getauxval(AT_BASE);
    static_cast<Paths*>(out)->emplace(is_loader ? std::string(kStagedLoader) : path.substr(slash + 1), path);
    return 0;
  };
  ::dl_iterate_phdr(note, &paths);
  return paths;
}

beam::ArtifactInformation describe(const StagedFile& file) {
  beam::ArtifactInformation artifact;
  if (file.url.empty()) {
    // Not the real path: the runner asks for the file by this, and no other file can be asked for.
    beam::ArtifactFilePayload payload;
    payload.set_path(file.name);
    payload.set_sha256(file.sha256);
    artifact.set_type_urn("beam:artifact:type:file:v1");
    artifact.set_type_payload(payload.SerializeAsString());
  } else {
    beam::ArtifactUrlPayload payload;
    payload.set_url(file.url);
    payload.set_sha256(file.sha256);
    artifact.set_type_urn("beam:artifact:type:url:v1");
    artifact.set_type_payload(payload.SerializeAsString());
  }
  beam::ArtifactStagingToRolePayload role;
  role.set_staged_name(file.name);
  artifact.set_role_urn("beam:artifact:role:staging_to:v1");
  artifact.set_role_payload(role.SerializeAsString());
  return artifact;
}

}  // namespace

void read_staged(const StagedFile& file, FunctionRef<void(std::string_view)> take) {
  constexpr size_t kBlock = size_t{1} << 20;
  for (size_t at = 0; at < file.bytes.size(); at += kBlock) take(std::string_view(file.bytes).substr(at, kBlock));
  if (file.path.empty()) return;
  const std::unique_ptr<InputFile> input = local_file_system()->open(file.path);
  const auto block = std::make_unique_for_overwrite<char[]>(kBlock);
  while (const size_t count = input->read({block.get(), kBlock}).value_or(0)) take({block.get(), count});
}

std::vector<StagedFile> files_to_stage(const Graph& graph) {
  // Which of them a job needs can depend on its data, such as the paths that it reads.
  SharedLibrary::load_all();
  std::vector<StagedFile> files{hashed(kStagedProgram, {.path = "/proc/self/exe"}), staged_launch(launch_file(graph))};
  for (const auto& [name, path] : loaded_objects()) files.push_back(hashed(name, {.path = path}));
  return files;
}

void name_runner(const std::string& runner, std::span<StagedFile> files) {
  for (StagedFile& file : files) {
    if (file.is_secret) file = staged_launch(launch_file_for(runner, file.bytes));
  }
}

beam::Environment make_environment(EnvironmentType type, const std::string& config, std::span<const StagedFile> files) {
  beam::Environment environment;
  if (type == EnvironmentType::process) {
    beam::ProcessPayload payload;
    payload.set_os("linux");
    payload.set_command(config);
    environment.set_urn("beam:env:process:v1");
    environment.set_payload(payload.SerializeAsString());
  } else {
    beam::DockerPayload payload;
    payload.set_container_image(config);
    environment.set_urn("beam:env:docker:v1");
    environment.set_payload(payload.SerializeAsString());
  }
  for (const StagedFile& file : files) *environment.add_dependencies() = describe(file);
  return environment;
}

}  // namespace millrace::portable
