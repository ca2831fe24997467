#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace::detail {
namespace {

struct JsonTarget {
  LaidOut target;
  TextRules rules;
};

class JsonDecoder final : public FileDecoder {
 public:
  explicit JsonDecoder(JsonTarget json) : json_(std::move(json)) {}

  void decode(const Batch& records, NodeContext& context) const override {
    JsonReader reader(json_.rules);
    decode_records(records, context, [&](std::string_view line, void* slot) {
      if (!line.starts_with('{')) {
        // Files that were joined may each have begun with one.
        if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
        if (line.find_first_not_of(" \t") == std::string_view::npos) return false;
      }
      if (line == "[" || line == "{")
        throw BadRecord("this is JSON spread over lines; JSON Lines has a whole value on each line");
      reader.read_padded(line, *json_.target.layout, slot);
      return true;
    });
  }

 private:
  JsonTarget json_;
};

class ParseFunction final : public RowFunction {
 public:
  explicit ParseFunction(const JsonTarget& json) : target_(json.target), reader_(json.rules) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& /*outlet*/) override {
    const size_t slot_size = target_.type->slot_size();
    for (char* slot = static_cast<char*>(slots); row < end; ++row, slot += slot_size) {
      reader_.read_padded(input.values<std::string>()[row], *target_.layout, slot);
    }
  }

 private:
  const LaidOut& target_;
  JsonReader reader_;
};

}  // namespace

FileFormat json_format(const LaidOut& target, const TextRules& rules) {
  return {.type = target.type,
          .description = "json " + describe(rules),
          .make_decoder = [json = JsonTarget{target, rules}](const std::string& /*path*/) {
            return std::make_unique<JsonDecoder>(json);
          }};
}

AnyCollection parse_json_strings(const AnyCollection& input, const LaidOut& target, const TextRules& rules) {
  const auto json = std::make_shared<JsonTarget>(JsonTarget{target, rules});
  return input.then(target.type, map_rows(row_function_of<ParseFunction>(json)), describe(rules));
}

FormatRecord json_formatter(const LaidOut& source) {
  if (source.layout)
    return [layout = source.layout](const void* slot, Encoder& out) { write_json_line(*layout, slot, out); };
  return [layout = row_layout({})](const void* slot, Encoder& out) mutable {
    const Schema& schema = static_cast<const Row*>(slot)->schema();
    if (schema != layout.type.schema) layout = row_layout(schema);
    write_json_line(layout, slot, out);
  };
}

}  // namespace millrace::detail
