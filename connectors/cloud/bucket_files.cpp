#include <millrace/connectors/cloud/transfers.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/files/schemes.hpp>

#include <algorithm>

// The buckets of one store as a FileSystem, and the registration of gs:// and s3://.

namespace millrace::cloud {
namespace {

constexpr size_t kPageSize = 1000;
constexpr size_t kLongestKey = 1024;
constexpr size_t kMarkLength = 24;

ObjectName parse(const std::string& path) {
  const std::string_view scheme = scheme_of(path);
  const std::string rest = path.substr(scheme.size() + 3);
  const size_t slash = std::min(rest.size(), rest.find('/'));
  ObjectName name{rest.substr(0, slash), rest.substr(std::min(rest.size(), slash + 1))};
  // The path is not shown, for it may hold a password.
  if (name.bucket.empty() || name.bucket.starts_with('.') || http::escape(name.bucket) != name.bucket) {
    throw IoError(fmt::format(
        "in {}://BUCKET/NAME, a bucket's name has only letters, digits, dots, - and _; wildcards go after it, "
        "and credentials in the environment",
        scheme));
  }
  if (name.key.size() > kLongestKey) throw IoError(fmt::format("cannot use {}: its name is too long", path));
  return name;
}

void for_each_block(const InputFile& file, FunctionRef<void(std::string_view)> take) {
  std::string block(size_t{1} << 20, '\0');
  uint64_t offset = 0;
  for (size_t count = 0; (count = file.read_at(offset, block)) > 0; offset += count) take({block.data(), count});
}

class BucketFiles final : public FileSystem {
 public:
  explicit BucketFiles(std::shared_ptr<ObjectStore> (*make_store)()) : make_store_(make_store) {}

  std::optional<FileInfo> info(const std::string& path) override {
    ObjectName name = parse(path);
    std::optional<FileInfo> found;
    explain_failure("look up", path, [&] {
      if (!name.key.empty() && !name.key.ends_with('/')) {
        if (const std::optional<ObjectInfo> object = store().stat(name)) found = object->as_file();
        name.key += '/';
      }
      if (!found && holds_anything(name)) found = {.kind = FileInfo::Kind::directory};
    });
    return found;
  }

  std::vector<DirectoryEntry> list(const std::string& directory) override { return list_starting(directory, ""); }

  std::vector<DirectoryEntry> list_starting(const std::string& directory, const std::string& start) override {
    ObjectName name = parse(directory);
    if (!name.key.empty() && !name.key.ends_with('/')) name.key += '/';
    const size_t depth = name.key.size();
    name.key += start;
    std::vector<DirectoryEntry> entries;
    explain_failure("list", directory, [&] {
      for (std::string from;;) {
        const ObjectStore::Page page = store().list(name, from, kPageSize);
        for (const auto& [key, object] : page.objects) {
          // Consoles make an empty object with the name of a folder.
          if (key.size() > depth && !key.ends_with('/'))
            entries.push_back({key.substr(depth), false, object.as_file()});
        }
        for (const std::string& key : page.folders) {
          if (key.size() <= depth) continue;
          entries.push_back({key.substr(depth, key.size() - depth - 1), true, {{.kind = FileInfo::Kind::directory}}});
        }
        if (page.next.empty()) break;
        if (std::exchange(from, page.next) == page.next) throw StoreError("the server repeats a page of its listing");
      }
    });
    return entries;
  }

  std::unique_ptr<InputFile> open(const std::string& path) override {
    std::unique_ptr<InputFile> file = begin_read(path, false);
    file->info();
    return file;
  }

  std::unique_ptr<InputFile> open_ahead(const std::string& path) override { return begin_read(path, true); }

  std::unique_ptr<OutputFile> append(const std::string& path) override {
    Destination to{file_named(path, "write"), random_name(kMarkLength)};
    return write_object(transfers(), std::move(to), path);
  }

  void truncate(const std::string& path, uint64_t /*size*/) override {
    throw IoError(fmt::format("cannot write {}: an object cannot be cut short", path));
  }
  std::unique_ptr<FileLock> try_lock(const std::string& path) override {
    throw IoError(fmt::format("cannot lock {}: a bucket has no locks", path));
  }

  void rename(const std::string& from, const std::string& to) override { move(from, to, true); }
  bool rename_if_free(const std::string& from, const std::string& to) override { return move(from, to, false); }

  void remove(const std::string& path) override {
    const ObjectName name = file_named(path, "remove");
    explain_failure("remove", path, [&] { store().remove(name); });
  }

  void create_directory(const std::string& /*path*/) override {}
  void sync_directory(const std::string& /*path*/) override {}

  bool is_object_store(const std::string& path) override {
    parse(path);
    return true;
  }

 private:
  /// The store's settings are read only once a path has been found sound.
  const std::shared_ptr<Transfers>& transfers() {
    const std::scoped_lock lock(mutex_);
    if (!transfers_) transfers_ = std::make_shared<Transfers>(make_store_());
    return transfers_;
  }
  ObjectStore& store() { return *transfers()->store; }

  ObjectName file_named(const std::string& path, std::string_view verb) {
    ObjectName name = parse(path);
    explain_failure(verb, path, [&] {
      if (name.key.empty() || name.key.ends_with('/')) throw StoreError("it is a directory");
      transfers();
    });
    return name;
  }

  std::unique_ptr<InputFile> begin_read(const std::string& path, bool is_ahead) {
    ObjectName name = file_named(path, "read");
    return read_object(transfers(), std::move(name), path, is_ahead);
  }

  /// Throws if there is no such bucket.
  bool holds_anything(const ObjectName& directory) {
    try {
      const ObjectStore::Page page = store().list(directory, "", 1);
      return directory.key.empty() || !page.objects.empty() || !page.folders.empty() || !page.next.empty();
    } catch (const StoreError& error) {
      // One may be allowed to read objects and not to list them.
      if (error.status() == 401 || error.status() == 403) return false;
      throw;
    }
  }

  /// If it is interrupted after the copy, doing it again finds the copy by its mark, and only removes the source.
  bool move(const std::string& from, const std::string& to, bool may_replace) {
    const Destination destination{.name = file_named(to, "put in place"), .may_replace = may_replace};
    bool is_moved = false;
    explain_failure("put in place", to, [&] {
      if (scheme_of(from).empty()) {
        is_moved = upload(from, destination, to);
        if (is_moved) local_file_system()->remove(from);
        return;
      }
      if (scheme_of(from) != scheme_of(to)) throw StoreError("an object cannot be moved to another store");
      is_moved = from == to || copy(parse(from), destination);
      if (is_moved && from != to) store().remove(parse(from));
    });
    return is_moved;
  }

  /// Whether an object that has the name already is this write's. Not every store heeds a write's own condition.
  std::optional<bool> outcome_if_taken(const Destination& to) {
    const std::optional<ObjectInfo> found = to.may_replace ? std::nullopt : store().stat(to.name);
    return found ? std::optional(!to.mark.empty() && found->mark == to.mark) : std::nullopt;
  }

  bool upload(const std::string& from, Destination to, const std::string& path) {
    const std::unique_ptr<InputFile> file = local_file_system()->open(from);
    Checksum content;
    for_each_block(*file, [&](std::string_view block) { content.append(store().checksum_of(block)); });
    to.mark = to_hex(sha256(from.substr(directory_of(from).size()) + "/" + content.text())).substr(0, kMarkLength);
    if (const std::optional<bool> outcome = outcome_if_taken(to)) return *outcome;
    const std::unique_ptr<ObjectWriter> writer = write_object(transfers(), std::move(to), path);
    for_each_block(*file, [&](std::string_view block) { writer->write(block); });
    return writer->finish();
  }

  bool copy(const ObjectName& from, Destination to) {
    const std::optional<ObjectInfo> source = store().stat(from);
    if (!source) throw StoreError("something else has removed " + from.key);
    to.mark = source->mark;
    if (const std::optional<bool> outcome = outcome_if_taken(to)) return *outcome;
    return store().copy(from, *source, to) || store().is_in_place(to, source->checksum);
  }

  std::shared_ptr<ObjectStore> (*make_store_)();
  std::mutex mutex_;
  std::shared_ptr<Transfers> transfers_;
};

template <std::shared_ptr<ObjectStore> (*make_store)()>
std::shared_ptr<FileSystem> make_files() {
  return std::make_shared<BucketFiles>(make_store);
}

bool register_schemes() {
  register_file_system("gs", make_files<make_gcs_store>);
  register_file_system("s3", make_files<make_s3_store>);
  return true;
}

}  // namespace
}  // namespace millrace::cloud

extern "C" {
extern const bool millrace_cloud_is_registered;
const bool millrace_cloud_is_registered = millrace::cloud::register_schemes();
}
