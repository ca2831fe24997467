#include <millrace/connectors/cloud/document.hpp>
#include <millrace/connectors/cloud/google_credentials.hpp>
#include <millrace/connectors/cloud/object_store.hpp>
#include <millrace/engine/base/random_name.hpp>

#include <algorithm>
#include <utility>

// Cloud Storage, through its JSON API.

namespace millrace::cloud {
namespace {

constexpr int kUnfinished = 308;

ObjectInfo of_generation(std::string_view generation, uint64_t size) {
  // A generation is the microsecond at which the object was made.
  const std::optional<uint64_t> number = http::parse_number(generation);
  if (!number) throw StoreError("the server does not answer as Cloud Storage does");
  return {.size = size, .version = std::string(generation), .modified = static_cast<int64_t>(*number * 1000)};
}

ObjectInfo info_of(const Document& object) {
  ObjectInfo info = of_generation(object["generation"].text(), http::parse_number(object["size"].text()).value_or(0));
  info.checksum = object["crc32c"].text();
  info.mark = object["metadata"]["millrace-write"].text();
  return info;
}

std::string checksum_in(const http::Response& answer) {
  constexpr std::string_view kName = "crc32c=";
  for (const auto& [name, value] : answer.headers) {
    const size_t at = name == "x-goog-hash" ? value.find(kName) : std::string::npos;
    if (at != std::string::npos) return value.substr(at + kName.size(), value.find(',', at) - at - kName.size());
  }
  return {};
}

Document json_of(const http::Response& answer) {
  Document json = Document::from_json(answer.body);
  if (json.empty()) throw StoreError("the server does not answer as Cloud Storage does");
  return json;
}

void check_arrival(const http::Response& answer, const Checksum& sent) {
  const std::string stored = json_of(answer)["crc32c"].text();
  if (!stored.empty() && stored != sent.text()) throw StoreError("what the server has stored has another checksum");
}

std::string path_of(const ObjectName& name) { return fmt::format("/b/{}/o/{}", name.bucket, http::escape(name.key)); }

std::string find_endpoint(const std::string& emulator) {
  constexpr std::string_view kApi = "/storage/v1";
  const std::string named = environment({"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"});
  std::string url = !emulator.empty() ? base_url(emulator, "http")
                                      : base_url(named.empty() ? "storage.googleapis.com" : named, "https");
  if (url.ends_with(kApi)) url.resize(url.size() - kApi.size());
  return url;
}

class GcsStore final : public ObjectStore {
 public:
  GcsStore() : ObjectStore({}) {}

  Checksum checksum_of(std::string_view bytes) const override { return {Checksum::Kind::crc32c, bytes}; }

  std::optional<ObjectInfo> stat(const ObjectName& name) override {
    const http::Response answer = call({.url = api_ + path_of(name)});
    if (answer.status == 404) return std::nullopt;
    return info_of(json_of(expect_ok(answer)));
  }

  Page list(const ObjectName& start, const std::string& from, size_t most) override {
    const std::string url =
        fmt::format("{}/b/{}/o?delimiter=%2F&prefix={}&maxResults={}&fields={}{}{}", api_, start.bucket,
                    http::escape(start.key), most, http::escape("nextPageToken,prefixes,items(name,size,generation)"),
                    from.empty() ? "" : "&pageToken=", http::escape(from));
    const Document json = json_of(expect_ok(call({.url = url})));
    Page page{.next = json["nextPageToken"].text()};
    for (const Document& item : json.all("items")) page.objects.push_back({item["name"].text(), info_of(item)});
    for (const Document& prefix : json.all("prefixes")) page.folders.push_back(prefix.text());
    return page;
  }

  std::optional<ObjectInfo> read(const ObjectName& name, const Range& range) override {
    // An object that is stored compressed must come as it is, or ranges would be ignored.
    const http::Response answer =
        call({.url = fmt::format("{}/download/storage/v1{}?alt=media{}{}", endpoint_, path_of(name),
                                 range.version.empty() ? "" : "&generation=", range.version),
              .headers = {range_header(range), {"Accept-Encoding", "gzip"}},
              .into = range.into,
              .stop = range.stop});
    if (answer.status == 404) return std::nullopt;
    if (answer.status == 416) return stat_if_empty(name);
    expect_ok(answer);
    ObjectInfo info = of_generation(answer.header("x-goog-generation"), whole_size(answer, range));
    info.checksum = checksum_in(answer);
    return info;
  }

  bool put(const Destination& to, std::string_view bytes, const Checksum& checksum) override {
    const std::string boundary = random_name(32);
    std::string body = fmt::format(
        "--{0}\r\nContent-Type: application/json\r\n\r\n{{\"crc32c\":\"{1}\",{2}}}\r\n"
        "--{0}\r\nContent-Type: application/octet-stream\r\n\r\n",
        boundary, checksum.text(), metadata_of(to));
    const std::string end = fmt::format("\r\n--{}--\r\n", boundary);
    body.reserve(body.size() + bytes.size() + end.size());
    body.append(bytes).append(end);
    const http::Response answer = call({.method = "POST",
                                        .url = upload_url(to, "multipart"),
                                        .headers = {{"Content-Type", "multipart/related; boundary=" + boundary}},
                                        .body = body});
    if (answer.status == 412) return false;
    check_arrival(expect_ok(answer), checksum);
    return true;
  }

  /// An upload's parts go one after another, so large ones hide the round trips.
  size_t part_size() const override { return size_t{16} << 20; }
  std::unique_ptr<PartedUpload> begin_upload(const Destination& to) override;

  bool copy(const ObjectName& from, const ObjectInfo& source, const Destination& to) override {
    const std::string url = fmt::format("{}{}/rewriteTo{}?sourceGeneration={}{}", api_, path_of(from), path_of(to.name),
                                        source.version, condition_of(to));
    for (std::string rest;;) {
      const http::Response answer = call({.method = "POST", .url = url + rest});
      if (answer.status == 412) return false;
      if (answer.status == 404) throw StoreError("something else has removed " + from.key);
      const Document json = json_of(expect_ok(answer));
      if (json["done"].text() == "true") return true;
      if (json["rewriteToken"].empty()) throw StoreError("the server has left a copy unfinished");
      rest = "&rewriteToken=" + http::escape(json["rewriteToken"].text());
    }
  }

  void remove(const ObjectName& name) override {
    const http::Response answer = call({.method = "DELETE", .url = api_ + path_of(name)});
    if (answer.status != 404) expect_ok(answer);
  }

 private:
  class Upload;

  static std::string metadata_of(const Destination& to) {
    return fmt::format(R"("metadata":{{"millrace-write":"{}"}})", to.mark);
  }
  static std::string_view condition_of(const Destination& to) { return to.may_replace ? "" : "&ifGenerationMatch=0"; }

  std::string upload_url(const Destination& to, std::string_view type) const {
    return fmt::format("{}/upload/storage/v1/b/{}/o?uploadType={}&name={}{}", endpoint_, to.name.bucket, type,
                       http::escape(to.name.key), condition_of(to));
  }

  http::Response call(const http::Request& request) {
    const auto transport = [this](const http::Request& authorized) { return send(authorized); };
    for (http::Backoff backoff;;) {
      http::Response answer = emulator_.empty() ? credentials_.send(request, transport) : send(request);
      if (!answer.is_transient() || !pause(backoff, answer, request.stop)) return answer;
    }
  }

  /// For requests to which 404 means that there is no such bucket.
  const http::Response& expect_ok(const http::Response& answer) const {
    if (answer.ok()) return answer;
    const Document json = Document::from_json(answer.body);
    const std::string cause = describe_failure(answer, json.empty() ? answer.body : json["error"]["message"].text());
    const std::string whose = emulator_.empty() ? credentials_.describe() : "an emulator is sent no credentials";
    fail(answer.status, cause, whose, endpoint_);
  }

  const std::string emulator_ = environment({"STORAGE_EMULATOR_HOST"});
  const std::string endpoint_ = find_endpoint(emulator_);
  const std::string api_ = endpoint_ + "/storage/v1";
  GoogleCredentials credentials_;
};

/// A resumable upload. Its address is its own credential, and so appears in no error.
class GcsStore::Upload final : public PartedUpload {
 public:
  Upload(GcsStore& store, const Destination& to) : store_(store) {
    const std::string metadata = "{" + metadata_of(to) + "}";
    const http::Response answer = store.call({.method = "POST",
                                              .url = store.upload_url(to, "resumable"),
                                              .headers = {{"Content-Type", "application/json"}},
                                              .body = metadata});
    if (answer.status == 412) return;
    const std::string_view location = store.expect_ok(answer).header("location");
    const size_t path = location.find("/upload/");
    if (path == std::string_view::npos) throw StoreError("the server has not begun an upload");
    url_ = store.endpoint_ + std::string(location.substr(path));
    is_fake_gcs_server_ = !store.emulator_.empty() && !Document::from_json(answer.body)["name"].empty();
  }

  size_t most_at_once() const override { return 1; }

  void send(const Part& part, const std::stop_token& stop) override {
    if (url_.empty()) return;
    const http::Response answer = deliver(part, false, stop);
    if (is_gone(answer)) throw StoreError("its upload has expired");
    if (answer.status != kUnfinished && store_.expect_ok(answer).ok())
      throw StoreError("the server has ended its upload early");
  }

  bool finish(const Part& last) override {
    if (url_.empty()) return false;
    const http::Response answer = deliver(last, true, {});
    if (answer.status == 412 || is_gone(answer)) return false;
    check_arrival(store_.expect_ok(answer), last.so_far);
    return true;
  }

  void abandon() override {
    if (!url_.empty()) store_.send({.method = "DELETE", .url = url_, .headers = {{"Content-Length", "0"}}});
  }

 private:
  static bool is_gone(const http::Response& answer) { return answer.status == 404 || answer.status == 410; }

  /// Sends what the server lacks of a part until it has it all, or says something final.
  http::Response deliver(const Part& part, bool is_last, const std::stop_token& stop) {
    const uint64_t end = part.so_far.size();
    const uint64_t begin = end - part.bytes.size();
    uint64_t stored = begin;
    bool is_unsure = false;
    for (http::Backoff backoff;;) {
      http::Request request{.method = "PUT", .url = url_, .stop = stop, .is_sent_once = is_fake_gcs_server_};
      std::string range = is_fake_gcs_server_ ? "bytes 0-0/*" : "bytes */*";
      if (!is_unsure) {
        request.body = std::string_view(part.bytes).substr(stored - begin);
        range = fmt::format("bytes {}/{}", stored == end ? "*" : fmt::format("{}-{}", stored, end - 1),
                            is_last ? std::to_string(end) : "*");
        if (is_last) request.headers.push_back({"X-Goog-Hash", "crc32c=" + part.so_far.text()});
      }
      request.headers.push_back({"Content-Range", range});
      http::Response answer = store_.send(request);

      if (answer.status != kUnfinished) {
        if (!answer.is_transient() || !store_.pause(backoff, answer, stop)) return answer;
        is_unsure = true;
        continue;
      }
      const uint64_t before = std::exchange(stored, count_stored(answer, part, is_unsure));
      if (stored < begin || stored > end) throw StoreError("the server has lost a part of its upload");
      if (stored == end && !is_last) return answer;
      if (!std::exchange(is_unsure, false) && stored <= before && !store_.pause(backoff, answer, stop))
        throw StoreError("the server takes no more of its upload");
    }
  }

  uint64_t count_stored(const http::Response& answer, const Part& part, bool was_asked) const {
    if (was_asked && is_fake_gcs_server_) {
      const bool has_part = Document::from_json(answer.body)["crc32c"].text() == part.so_far.text();
      return part.so_far.size() - (has_part ? 0 : part.bytes.size());
    }
    const std::string_view range = answer.header("range");
    const std::optional<uint64_t> last = http::parse_number(range.substr(range.find('-') + 1));
    return last ? *last + 1 : 0;
  }

  GcsStore& store_;
  /// Empty if the name was taken from the start.
  std::string url_;
  /// That emulator stores a repeated part twice, and takes the question of how much it has for the end of the upload.
  /// It does answer an empty part with the checksum so far, and is known by answering the upload's start with an
  /// object.
  bool is_fake_gcs_server_ = false;
};

std::unique_ptr<PartedUpload> GcsStore::begin_upload(const Destination& to) {
  return std::make_unique<Upload>(*this, to);
}

}  // namespace

std::shared_ptr<ObjectStore> make_gcs_store() { return std::make_shared<GcsStore>(); }

}  // namespace millrace::cloud
