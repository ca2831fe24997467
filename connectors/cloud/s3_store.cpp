#include <millrace/connectors/cloud/aws_credentials.hpp>
#include <millrace/connectors/cloud/document.hpp>
#include <millrace/connectors/cloud/object_store.hpp>
#include <millrace/connectors/filesystems/in_parallel.hpp>
#include <millrace/engine/schema/time_text.hpp>

#include <algorithm>
#include <utility>

namespace millrace::cloud {
namespace {

constexpr uint64_t kMostParts = 10'000;
/// A larger object is copied in parts of at least this size, several at once.
constexpr uint64_t kCopiedAtOnce = uint64_t{32} << 20;

struct Call {
  std::string method = "GET";
  ObjectName name;
  Query query;
  http::Headers headers;
  std::string_view body;
  std::span<char> into;
  std::stop_token stop;
};

struct Answer : http::Response {
  /// A long operation can fail after its status has said 200.
  bool has_failed() const { return !ok() || xml.name() == "Error"; }
  std::string code() const { return xml["Code"].text(); }

  bool is_worth_repeating() const {
    const std::string name = code();
    return is_transient() || name == "InternalError" || name == "SlowDown" || name == "ServiceUnavailable" ||
           name == "RequestTimeout" || name == "ConditionalRequestConflict" || name == "BadDigest";
  }

  Document xml = Document::from_xml(body);
};

ObjectInfo of_version(std::string_view etag, uint64_t size, int64_t second) {
  if (etag.empty()) throw StoreError("the server does not answer as S3 does");
  // S3 tells only the second. The version sets the last digits, so that two within one second differ.
  constexpr int64_t kNanos = 1'000'000'000;
  std::string version(etag);
  std::erase(version, '"');
  const auto digits = static_cast<int64_t>(std::hash<std::string>()(version) % 10'000'000);
  return {.size = size,
          .version = '"' + version + '"',
          .modified = (std::clamp<int64_t>(second, 0, INT64_MAX / kNanos - 1) + 1) * kNanos - 1 - digits};
}

ObjectInfo info_of(const Answer& answer, uint64_t size) {
  return of_version(answer.header("etag"), size, http::parse_date(answer.header("last-modified")).value_or(0));
}

/// A checksum of parts' checksums is of no use to a reader that does not know the parts.
std::string whole_checksum_in(const Answer& answer, const ObjectInfo& info) {
  const bool has_parts = info.version.find('-') != std::string::npos;
  const bool is_whole = !has_parts || answer.header("x-amz-checksum-type") == "FULL_OBJECT";
  const std::string_view checksum = answer.header("x-amz-checksum-crc32");
  return std::string(is_whole && checksum.size() == Checksum().text().size() ? checksum : "");
}

std::string as_xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '<' || c == '&' ? (c == '<' ? "&lt;" : "&amp;") : std::string(1, c);
  return escaped;
}

void add_condition(http::Headers& headers, const Destination& to) {
  if (!to.may_replace) headers.push_back({"If-None-Match", "*"});
}

class S3Store final : public ObjectStore {
 public:
  explicit S3Store(AwsSettings settings)
      : ObjectStore({.ca_file = settings.ca_file()}), settings_(std::move(settings)) {}

  /// Amazon's own clients store this kind.
  Checksum checksum_of(std::string_view bytes) const override { return {Checksum::Kind::crc32, bytes}; }

  std::optional<ObjectInfo> stat(const ObjectName& name) override {
    const Answer answer = call({.method = "HEAD", .name = name, .headers = {{"x-amz-checksum-mode", "ENABLED"}}});
    if (answer.status == 404) return std::nullopt;
    if (answer.status == 400 || answer.status == 403) {
      // Such an answer has no body to say why. It is also how a missing object looks to one who may list only some
      // keys.
      const Page page = list(name, "", 1);
      if (page.objects.empty() || page.objects.front().key != name.key) return std::nullopt;
    }
    ObjectInfo info = info_of(expect_ok(answer), http::parse_number(answer.header("content-length")).value_or(0));
    info.checksum = whole_checksum_in(answer, info);
    info.mark = answer.header("x-amz-meta-millrace-write");
    return info;
  }

  Page list(const ObjectName& start, const std::string& from, size_t most) override {
    Query query{{"list-type", "2"},
                {"delimiter", "/"},
                {"encoding-type", "url"},
                {"prefix", start.key},
                {"max-keys", std::to_string(most)}};
    if (!from.empty()) query["continuation-token"] = from;
    const Document xml = expect_ok(call({.name = {start.bucket, ""}, .query = std::move(query)})).xml;
    Page page{.next = xml["NextContinuationToken"].text()};
    if (xml["IsTruncated"].text() != (page.next.empty() ? "false" : "true"))
      throw StoreError("the server does not answer as S3 does");
    const bool is_escaped = xml["EncodingType"].text() == "url";
    const auto key_in = [&](const Document& key) { return is_escaped ? http::unescape(key.text()) : key.text(); };
    for (const Document& item : xml.all("Contents")) {
      const uint64_t size = http::parse_number(item["Size"].text()).value_or(0);
      const int64_t second = parse_timestamp(item["LastModified"].text()).millis() / 1000;
      page.objects.push_back({key_in(item["Key"]), of_version(item["ETag"].text(), size, second)});
    }
    for (const Document& item : xml.all("CommonPrefixes")) page.folders.push_back(key_in(item["Prefix"]));
    return page;
  }

  std::optional<ObjectInfo> read(const ObjectName& name, const Range& range) override {
    Call request{.name = name, .headers = {range_header(range)}, .into = range.into, .stop = range.stop};
    request.headers.push_back(range.version.empty() ? http::Header{"x-amz-checksum-mode", "ENABLED"}
                                                    : http::Header{"If-Match", range.version});
    const Answer answer = call(request);
    if (answer.status == 404 || answer.status == 412) return std::nullopt;
    if (answer.status == 416) return range.version.empty() ? stat_if_empty(name) : std::nullopt;
    expect_ok(answer);
    ObjectInfo info = info_of(answer, whole_size(answer, range));
    if (answer.received == info.size) {
      info.checksum = whole_checksum_in(answer, info);
    } else if (range.version.empty()) {
      // The answer for a range leaves the whole's checksum out.
      if (const auto whole = stat(name); whole && whole->version == info.version) info.checksum = whole->checksum;
    }
    return info;
  }

  bool put(const Destination& to, std::string_view bytes, const Checksum& checksum) override {
    Call request{.method = "PUT",
                 .name = to.name,
                 .headers = {{"x-amz-checksum-crc32", checksum.text()},
                             {"x-amz-sdk-checksum-algorithm", "CRC32"},
                             {"x-amz-meta-millrace-write", to.mark}},
                 .body = bytes};
    add_condition(request.headers, to);
    return has_written(call(request));
  }

  size_t part_size() const override { return size_t{8} << 20; }
  std::unique_ptr<PartedUpload> begin_upload(const Destination& to) override;
  bool copy(const ObjectName& from, const ObjectInfo& source, const Destination& to) override;

  void remove(const ObjectName& name) override {
    const Answer answer = call({.method = "DELETE", .name = name});
    if (answer.status != 404) expect_ok(answer);
  }

 private:
  class Upload;

  std::string region_of(const std::string& bucket) const {
    const std::scoped_lock lock(mutex_);
    const auto found = regions_.find(bucket);
    return found != regions_.end() ? found->second : usual_region_;
  }

  /// Takes note if the answer says that the bucket is elsewhere than in `region`.
  bool has_moved(const Answer& answer, const std::string& bucket, const std::string& region) {
    std::string told(answer.header("x-amz-bucket-region"));
    if (told.empty()) told = answer.xml["Region"].text();
    if (answer.ok() || told == region || !is_region(told)) return false;
    const std::scoped_lock lock(mutex_);
    regions_[bucket] = told;
    return true;
  }

  std::string url_of(const Call& request, const std::string& region) const {
    const auto& [bucket, key] = request.name;
    std::string url = endpoint_.empty() ? "https://" + aws_host("s3", region) : endpoint_;
    // Amazon's certificates cover one more label in a host's name, and no dots.
    if (endpoint_.empty() && bucket.find_first_of("._") == std::string::npos && http::lower_case(bucket) == bucket) {
      url = fmt::format("https://{}.{}/{}", bucket, aws_host("s3", region), http::escape(key, "/"));
    } else {
      url += fmt::format("/{}{}{}", bucket, key.empty() ? "" : "/", http::escape(key, "/"));
    }
    return request.query.empty() ? url : url + "?" + to_string(request.query);
  }

  Answer attempt(const Call& request, const std::string& region) {
    http::Request sent{.method = request.method,
                       .url = url_of(request, region),
                       .headers = request.headers,
                       .body = request.body,
                       .into = request.into,
                       .stop = request.stop};
    if (const AwsKeys keys = credentials_.keys(); !keys.id.empty()) {
      // An object's bytes are covered by their checksum, which is signed, and by TLS.
      const bool is_covered = request.method == "PUT" && !request.body.empty() && sent.url.starts_with("https://");
      const std::string payload = is_covered ? "UNSIGNED-PAYLOAD" : to_hex(sha256(request.body));
      sent.headers.push_back({"x-amz-content-sha256", payload});
      sign(sent, keys, region, "s3", payload);
    }
    return {send(sent)};
  }

  Answer call(const Call& request) {
    bool was_redirected = false;
    bool has_renewed = false;
    for (http::Backoff backoff;;) {
      const std::string region = region_of(request.name.bucket);
      Answer answer = attempt(request, region);
      if (has_moved(answer, request.name.bucket, region) && !std::exchange(was_redirected, true)) continue;
      // A metadata server that seemed not to exist may only have been starting.
      const bool lacks_keys = answer.status == 403 && credentials_.keys().id.empty();
      if ((lacks_keys || answer.code() == "ExpiredToken") && !std::exchange(has_renewed, true)) {
        credentials_.forget();
      } else if (!answer.is_worth_repeating() || !pause(backoff, answer, request.stop)) {
        return answer;
      }
    }
  }

  const Answer& expect_ok(const Answer& answer) const {
    if (!answer.has_failed()) return answer;
    const std::string code = answer.code();
    const std::string cause = describe_failure(answer, code.empty() ? "" : code + ": " + answer.xml["Message"].text());
    if (code == "NoSuchKey" || code == "NoSuchUpload")
      throw StoreError("something else has removed it (" + cause + ")");
    fail(code.ends_with("Token") ? 403 : answer.status, cause, credentials_.describe(), endpoint_);
  }

  bool has_written(const Answer& answer) const {
    if (answer.status == 412 || answer.code() == "NoSuchUpload") return false;
    expect_ok(answer);
    return true;
  }

  const AwsSettings settings_;
  const std::string endpoint_ = settings_.endpoint("S3");
  const std::string usual_region_ = settings_.region();
  AwsCredentials credentials_{settings_};
  mutable std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

/// A multipart upload, whose parts are sent or copied.
class S3Store::Upload final : public PartedUpload {
 public:
  Upload(S3Store& store, Destination to) : store_(store), to_(std::move(to)) {
    const Answer answer = store.call({.method = "POST",
                                      .name = to_.name,
                                      .query = {{"uploads", ""}},
                                      .headers = {{"x-amz-checksum-algorithm", "CRC32"},
                                                  {"x-amz-checksum-type", "FULL_OBJECT"},
                                                  {"x-amz-meta-millrace-write", to_.mark}}});
    id_ = store.expect_ok(answer).xml["UploadId"].text();
    if (id_.empty()) throw StoreError("the server has not begun an upload");
  }

  size_t most_at_once() const override { return 8; }

  void send(const Part& part, const std::stop_token& stop) override {
    const Answer answer = store_.call({.method = "PUT",
                                       .name = to_.name,
                                       .query = query_for(part.index),
                                       .headers = {{"x-amz-checksum-crc32", part.own.text()}},
                                       .body = part.bytes,
                                       .stop = stop});
    note_part(part.index, store_.expect_ok(answer).header("etag"), part.own.text());
  }

  void copy_part(size_t index, http::Headers source) {
    const Answer answer =
        store_.call({.method = "PUT", .name = to_.name, .query = query_for(index), .headers = std::move(source)});
    note_part(index, store_.expect_ok(answer).xml["ETag"].text(), answer.xml["ChecksumCRC32"].text());
  }

  bool finish(const Part& last) override {
    send(last, {});
    return complete(last.so_far.text());
  }

  bool complete(const std::string& checksum) {
    std::string body = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    for (const auto& [index, part] : parts_) body += part;
    body += "</CompleteMultipartUpload>";
    Call request{.method = "POST",
                 .name = to_.name,
                 .query = {{"uploadId", id_}},
                 .headers = {{"Content-Type", "application/xml"}, {"x-amz-checksum-type", "FULL_OBJECT"}},
                 .body = body};
    if (!checksum.empty()) request.headers.push_back({"x-amz-checksum-crc32", checksum});
    add_condition(request.headers, to_);
    return store_.has_written(store_.call(request));
  }

  void abandon() override { store_.call({.method = "DELETE", .name = to_.name, .query = {{"uploadId", id_}}}); }

 private:
  Query query_for(size_t index) const { return {{"partNumber", std::to_string(index + 1)}, {"uploadId", id_}}; }

  void note_part(size_t index, std::string_view etag, const std::string& checksum) {
    const std::scoped_lock lock(mutex_);
    parts_[index] =
        fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag>{}</Part>", index + 1, as_xml_text(etag),
                    checksum.empty() ? "" : "<ChecksumCRC32>" + as_xml_text(checksum) + "</ChecksumCRC32>");
  }

  S3Store& store_;
  const Destination to_;
  std::string id_;
  std::mutex mutex_;
  std::map<size_t, std::string> parts_;
};

std::unique_ptr<PartedUpload> S3Store::begin_upload(const Destination& to) {
  return std::make_unique<Upload>(*this, to);
}

bool S3Store::copy(const ObjectName& from, const ObjectInfo& source, const Destination& to) {
  const http::Headers origin{{"x-amz-copy-source", from.bucket + "/" + http::escape(from.key, "/")},
                             {"x-amz-copy-source-if-match", source.version}};
  if (source.size <= kCopiedAtOnce) {
    Call request{.method = "PUT", .name = to.name, .headers = origin};
    request.headers.push_back({"x-amz-checksum-algorithm", "CRC32"});
    add_condition(request.headers, to);
    return has_written(call(request));
  }
  const uint64_t size = std::max(kCopiedAtOnce, source.size / kMostParts + 1);
  Upload upload(*this, to);
  try {
    in_parallel((source.size + size - 1) / size, [&](size_t index) {
      http::Headers headers = origin;
      const uint64_t end = std::min(source.size, (index + 1) * size);
      headers.push_back({"x-amz-copy-source-range", fmt::format("bytes={}-{}", index * size, end - 1)});
      upload.copy_part(index, std::move(headers));
    });
    if (upload.complete(source.checksum)) return true;
  } catch (const StoreError&) {
    upload.abandon();
    throw;
  }
  upload.abandon();
  return false;
}

}  // namespace

std::shared_ptr<ObjectStore> make_s3_store() { return std::make_shared<S3Store>(AwsSettings()); }

}  // namespace millrace::cloud
