#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/rejects_io.hpp>
#include <millrace/engine/schema/layout_of.hpp>

#include <fmt/core.h>

namespace millrace::RejectsIO {
namespace {

constexpr int kNewestVersion = 1;

struct Versioned {
  int64_t version = 0;
};
BOOST_DESCRIBE_STRUCT(Versioned, (), (version))

struct Line {
  std::string kind;
  std::optional<Timestamp> timestamp;
  std::optional<std::string> transform, reason, origin, record, element;
  std::optional<Bytes> transform_base64, reason_base64, origin_base64, record_base64, element_base64;
  std::optional<Bytes> encoded_element_base64;
};
BOOST_DESCRIBE_STRUCT(Line, (),
                      (kind, timestamp, transform, reason, origin, record, element, transform_base64, reason_base64,
                       origin_base64, record_base64, element_base64, encoded_element_base64))

std::string either(const std::optional<std::string>& text, const std::optional<Bytes>& bytes) {
  return bytes ? bytes->data : text.value_or("");
}

Reject reject_of(const Line& line) {
  if (line.kind != "bad" && line.kind != "late") refuse_text(line.kind, "is not a kind of reject");
  Reject reject{.transform = either(line.transform, line.transform_base64),
                .late = line.kind == "late",
                .reason = either(line.reason, line.reason_base64),
                .origin = either(line.origin, line.origin_base64),
                .record = {either(line.record, line.record_base64)}};
  if (line.encoded_element_base64) {
    reject.element = either(line.element, line.element_base64);
    reject.encoded_element = *line.encoded_element_base64;
  } else {
    reject.element = reject.record.data;
    Encoder encoded;
    Coder<std::string>::encode(reject.element, encoded);
    reject.encoded_element.data = encoded.view();
  }
  return reject;
}

std::string too_new(Versioned found) {
  return fmt::format("a newer Millrace wrote this reject, in format version {}; this one reads version {}",
                     found.version, kNewestVersion);
}

class RejectDecoder final : public FileDecoder {
 public:
  void decode(const Batch& records, NodeContext& context) const override {
    JsonReader json;
    Outlet& out = context.output();
    out.begin(records);
    for (size_t row = 0; row < records.size; ++row) {
      std::string_view text = records.values<std::string>()[row];
      try {
        if (logs::tidy_line(text)) {
          Versioned versioned;
          json.read_padded(text, layout_of<Versioned>(), &versioned);
          // No bad record: the job fails, whatever --onBadRecord says.
          if (versioned.version > kNewestVersion) throw Error(records.origin->place(row) + ": " + too_new(versioned));
          emit(text, json, out);
        }
      } catch (const BadRecord& error) {
        context.reject_record(records.origin->place(row), text, error.what());
      }
      out.end_row();
    }
    out.flush();
  }

 private:
  static void emit(std::string_view text, JsonReader& json, Outlet& out) {
    Line line;
    json.read_padded(text, layout_of<Line>(), &line);
    Reject reject = reject_of(line);
    out.add<Reject>() = std::move(reject);
    if (line.timestamp) out.set_last_timestamp(*line.timestamp);
  }
};

std::string pattern_for(const std::string& place, FileSystem& files) {
  const auto is_folder = [&](const std::string& path) {
    const std::optional<FileInfo> info = files.info(path);
    return info && info->kind == FileInfo::Kind::directory;
  };
  if (!is_folder(place)) return place;
  return place + (is_folder(place + "/rejects") ? "/rejects" : "") + "/*.jsonl";
}

}  // namespace

Reject parse_line(std::string_view text, JsonReader& json) {
  Versioned versioned;
  json.read(text, layout_of<Versioned>(), &versioned);
  if (versioned.version > kNewestVersion) throw Error(too_new(versioned));
  Line line;
  json.read(text, layout_of<Line>(), &line);
  return reject_of(line);
}

PCollection<Reject> Read::expand(const PBegin& begin) const {
  return PCollection<Reject>(read_files(
      begin, pattern_for(place_, *read_options().files), read_options(),
      {.type = element_type<Reject>(), .description = "rejects", .make_decoder = [](const std::string& /*path*/) {
         return std::make_unique<RejectDecoder>();
       }}));
}

}  // namespace millrace::RejectsIO
