#pragma once

#include <atomic>

namespace millrace {

/// A shared library that is loaded on first use, because linking it would slow every program's start. It then stays
/// loaded. Define one at namespace scope, so that load_all() knows of it. Thread-safe.
///
///   const SharedLibrary kLibpq("libpq.so.5", "PostgreSQL");
///   const auto connect = kLibpq.find<decltype(&PQconnectdb)>("PQconnectdb");
class SharedLibrary {
 public:
  /// `purpose` completes "... needs FILE" in an error.
  SharedLibrary(const char* file, const char* purpose) noexcept;

  /// Throws Error if the library or the function is missing.
  template <class FunctionPointer>
  FunctionPointer find(const char* name) const {
    return reinterpret_cast<FunctionPointer>(address_of(name));
  }

  /// Loads every library that this program may use and this machine has. After that dl_iterate_phdr() lists all that
  /// a copy of the program needs elsewhere.
  static void load_all();

 private:
  void* load() const;
  void* address_of(const char* name) const;

  const char* file_;
  const char* purpose_;
  const SharedLibrary* next_;
  mutable std::atomic<void*> handle_ = nullptr;
};

}  // namespace millrace
