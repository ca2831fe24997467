#include <millrace/connectors/dataflow/upload.hpp>
#include <millrace/engine/portable/sha256.hpp>

#include <atomic>
#include <mutex>
#include <thread>

namespace millrace::dataflow {
namespace {

/// An object appears whole or not at all, and a shared one has its hash in its name. So one that exists is right.
bool copy_if_missing(FileSystem& store, const portable::StagedFile& file) {
  if (store.info(file.url)) return false;
  const std::unique_ptr<OutputFile> object = store.append(file.url);
  portable::Sha256 digest;
  portable::read_staged(file, [&](std::string_view bytes) {
    digest.add(bytes);
    object->write(bytes);
  });
  if (digest.finish() != file.sha256) throw IoError(file.path + " has changed while it was being staged");
  object->sync();
  return true;
}

}  // namespace

size_t upload(FileSystem& store, std::span<const portable::StagedFile> files, FunctionRef<bool()> is_abandoned) {
  constexpr size_t kAtOnce = 8;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> copied = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t at = next++; at < files.size() && !is_abandoned(); at = next++) {
        if (copy_if_missing(store, files[at])) ++copied;
      }
    } catch (...) {
      next = files.size();
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  std::vector<std::jthread> threads(kAtOnce);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  if (failure) std::rethrow_exception(failure);
  return copied;
}

}  // namespace millrace::dataflow
