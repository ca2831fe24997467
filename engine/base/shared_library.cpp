#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/shared_library.hpp>

#include <dlfcn.h>
#include <fmt/core.h>

namespace millrace {
namespace {

constinit std::atomic<const SharedLibrary*> last_defined = nullptr;

}  // namespace

SharedLibrary::SharedLibrary(const char* file, const char* purpose) noexcept
    : file_(file), purpose_(purpose), next_(last_defined.exchange(this)) {}

void SharedLibrary::load_all() {
  for (const SharedLibrary* library = last_defined; library != nullptr; library = library->next_) library->load();
}

void* SharedLibrary::load() const {
  if (handle_ == nullptr) handle_ = ::dlopen(file_, RTLD_NOW | RTLD_LOCAL);
  return handle_;
}

void* SharedLibrary::address_of(const char* name) const {
  void* const handle = load();
  void* const address = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (address != nullptr) return address;
  const char* const cause = ::dlerror();
  throw Error(fmt::format("{} needs {}, which cannot be loaded: {}", purpose_, file_, cause != nullptr ? cause : name));
}

}  // namespace millrace
