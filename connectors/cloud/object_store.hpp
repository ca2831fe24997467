#pragma once

#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/connectors/http/backoff.hpp>
#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/files/file_system.hpp>

#include <atomic>

namespace millrace::cloud {

struct ObjectName {
  std::string bucket;
  std::string key;
};

struct ObjectInfo {
  uint64_t size = 0;
  /// A generation or an ETag.
  std::string version;
  /// As FileInfo has it, and the same however it was learned.
  int64_t modified = 0;
  /// Checksum::text() of the whole, and Destination::mark. Each is empty if it has none, or the answer did not say.
  std::string checksum;
  std::string mark;

  FileInfo as_file() const { return {.size = size, .inode = std::hash<std::string>()(version), .modified = modified}; }
};

struct Destination {
  ObjectName name;
  /// Stored with the object. After an answer was lost, it tells whether the object that is there is this write's.
  std::string mark;
  bool may_replace = true;
};

/// What a store has said or failed to say. The text is only the cause; whoever knows the path and the action adds them.
class StoreError : public Error {
 public:
  explicit StoreError(const std::string& cause, int status = 0) : Error(cause), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// Throws what `action` throws as the IoError "cannot VERB PATH: CAUSE".
void explain_failure(std::string_view verb, const std::string& path, FunctionRef<void()> action);

/// An object that is sent in parts, and does not exist until it is finished.
class PartedUpload {
 public:
  struct Part {
    /// From 0.
    size_t index = 0;
    std::string bytes;
    Checksum own;
    /// Of the object up to this part's end.
    Checksum so_far;
  };

  virtual ~PartedUpload() = default;

  /// How many threads may be in send() at once. If only one, parts must come in order.
  virtual size_t most_at_once() const = 0;
  virtual void send(const Part& part, const std::stop_token& stop) = 0;
  /// After all other parts. Returns as ObjectStore::put() does.
  virtual bool finish(const Part& last) = 0;
  virtual void abandon() = 0;
};

/// One service's requests. Each call retries what is transient, and throws StoreError or CredentialsError. Thread-safe.
class ObjectStore {
 public:
  struct Page {
    struct Object {
      std::string key;
      ObjectInfo info;
    };

    std::vector<Object> objects;
    /// Whole keys up to and including their next slash.
    std::vector<std::string> folders;
    /// Empty on the last page.
    std::string next;
  };

  struct Range {
    uint64_t offset = 0;
    /// Not empty. It is filled unless the object ends first.
    std::span<char> into;
    /// The version to read, or empty for the current one.
    std::string version;
    std::stop_token stop;
  };

  virtual ~ObjectStore() = default;

  /// In the kind that this store is sent, and that ObjectInfo has.
  virtual Checksum checksum_of(std::string_view bytes) const = 0;

  /// Nothing if there is no such object, or no such bucket.
  virtual std::optional<ObjectInfo> stat(const ObjectName& name) = 0;
  /// Up to `most` of the keys that start with the name's, from the place that an earlier page's `next` gives.
  virtual Page list(const ObjectName& start, const std::string& from, size_t most) = 0;
  /// Nothing if there is no such object or version.
  virtual std::optional<ObjectInfo> read(const ObjectName& name, const Range& range) = 0;
  /// False if the name is taken and may not be replaced, or if an earlier try may have done it: see is_in_place().
  virtual bool put(const Destination& to, std::string_view bytes, const Checksum& checksum) = 0;
  /// The least size of every part but the last. Those are multiples of it.
  virtual size_t part_size() const = 0;
  virtual std::unique_ptr<PartedUpload> begin_upload(const Destination& to) = 0;
  /// Of that version. The destination's mark is the source's. Returns as put() does.
  virtual bool copy(const ObjectName& from, const ObjectInfo& source, const Destination& to) = 0;
  /// An object that does not exist is no error.
  virtual void remove(const ObjectName& name) = 0;

  /// After a write of bytes with that checksum has returned false: true if it has taken effect, and false if another's
  /// object has the name.
  bool is_in_place(const Destination& to, const std::string& checksum);

 protected:
  explicit ObjectStore(http::ClientOptions options) : client_(std::move(options)) {}

  http::Response send(const http::Request& request);
  /// As Backoff::wait(), but it soon gives up on a server that has never answered, or that an earlier call gave up on,
  /// and for a job that is cancelled.
  bool pause(http::Backoff& backoff, const http::Response& failed, const std::stop_token& stop);
  /// The request for a range, and the size of the whole object by the answer. Checks that the answer is that range.
  static http::Header range_header(const Range& range);
  static uint64_t whole_size(const http::Response& answer, const Range& range);
  /// For when the first range of an object cannot be satisfied.
  std::optional<ObjectInfo> stat_if_empty(const ObjectName& name);
  /// Throws the StoreError for an answer's status, where 404 is about the bucket. `whose` describes the credentials.
  [[noreturn]] static void fail(int status, const std::string& cause, const std::string& whose,
                                const std::string& endpoint);

 private:
  http::Client client_;
  std::atomic<bool> has_answered_ = false;
  std::atomic<bool> is_away_ = false;
};

std::shared_ptr<ObjectStore> make_gcs_store();
std::shared_ptr<ObjectStore> make_s3_store();

}  // namespace millrace::cloud
