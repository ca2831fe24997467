#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/connectors/formats/json_rows.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace::detail {
namespace {

struct JsonTarget {
  LaidOut target;
  TextRules rules;
};

using Readers = ReaderPool<JsonRows>;

class JsonDecoder final : public FileDecoder {
 public:
  JsonDecoder(JsonTarget json, std::shared_ptr<Readers> readers)
      : json_(std::move(json)), readers_(std::move(readers)) {}

  void decode(const Batch& records, NodeContext& context) const override {
    readers_->lend([&] { return std::make_unique<JsonRows>(*json_.target.layout, json_.rules); },
                   [&](JsonRows& reader) {
                     decode_records(records, context,
                                    [&](std::string_view line, void* slot) { return reader.read_line(line, slot); });
                   });
  }

 private:
  JsonTarget json_;
  std::shared_ptr<Readers> readers_;
};

class ParseFunction final : public RowFunction {
 public:
  explicit ParseFunction(const JsonTarget& json) : target_(json.target), reader_(*json.target.layout, json.rules) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& /*outlet*/) override {
    const size_t slot_size = target_.type->slot_size();
    for (char* slot = static_cast<char*>(slots); row < end; ++row, slot += slot_size) {
      reader_.read(input.values<std::string>()[row], slot);
    }
  }

 private:
  const LaidOut& target_;
  JsonRows reader_;
};

}  // namespace

FileFormat json_format(const LaidOut& target, const TextRules& rules) {
  return {.type = target.type,
          .description = "json " + describe(rules),
          .make_decoder = [json = JsonTarget{target, rules}, readers = std::make_shared<Readers>()](
                              const std::string& /*path*/) { return std::make_unique<JsonDecoder>(json, readers); }};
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
