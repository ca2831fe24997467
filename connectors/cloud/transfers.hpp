#pragma once

#include <millrace/connectors/cloud/budget.hpp>
#include <millrace/connectors/cloud/object_store.hpp>
#include <millrace/connectors/cloud/overflow.hpp>
#include <millrace/engine/base/interruption.hpp>

#include <functional>

namespace millrace::cloud {

/// A store, and the memory that all of its open files share.
struct Transfers {
  explicit Transfers(std::shared_ptr<ObjectStore> its_store) : store(std::move(its_store)) {}

  const std::shared_ptr<ObjectStore> store;
  /// For blocks that nobody has asked for yet.
  Budget read_ahead{size_t{64} << 20};
  /// For the first blocks of objects that are opened before they are needed.
  Budget opened_ahead{size_t{48} << 20};
  /// For bytes that do not fill a part yet. What exceeds it goes to the overflow.
  Budget gathered{size_t{64} << 20};
  /// For parts on their way. Writers wait for it.
  Budget in_flight{size_t{64} << 20};
  Overflow overflow;
};

/// Ends a file's requests when it is closed, or the job that has opened it is cancelled.
class TransferStop {
 public:
  void request() { source_.request_stop(); }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> on_interruption_{InterruptibleScope::token(), [this] { request(); }};
};

/// Starts to fetch the object's first block, and returns at once. `path` is for errors, which its first use throws.
/// Null if it `is_ahead` of need and too many others are.
std::unique_ptr<InputFile> read_object(const std::shared_ptr<Transfers>& transfers, ObjectName name, std::string path,
                                       bool is_ahead);

class ObjectWriter : public OutputFile {
 public:
  /// As sync(), but it returns false if the name is taken and may not be replaced.
  virtual bool finish() = 0;
};

/// Sends full parts in the background. The object appears at sync(), after which nothing more can be written.
std::unique_ptr<ObjectWriter> write_object(std::shared_ptr<Transfers> transfers, Destination to, std::string path);

/// The error for an object that is not there, which is about the bucket if that is not there either.
[[noreturn]] void throw_missing(ObjectStore& store, const ObjectName& name);

}  // namespace millrace::cloud
