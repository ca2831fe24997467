#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/text/pattern.hpp>

namespace millrace {
namespace {

class RegexSplitter final : public logs::Splitter {
 public:
  RegexSplitter(Pattern pattern, const Schema& columns) : pattern_(std::move(pattern)) {
    for (const Field& column : columns.fields()) groups_.push_back(pattern_.group(column.name));
  }

  void split(std::string_view line, std::span<logs::Cell> cells) override {
    const Match match = pattern_.find(line);
    if (!match) throw BadRecord("the line does not match " + printable(pattern_.source()));
    for (size_t i = 0; i < groups_.size(); ++i) cells[i] = match[groups_[i]];
  }

 private:
  Pattern pattern_;
  std::vector<size_t> groups_;
};

}  // namespace

LogFormat LogFormat::regex(std::string_view pattern) {
  const Pattern compiled(pattern);
  std::vector<Field> columns;
  for (std::string& name : compiled.group_names())
    columns.push_back({std::move(name), FieldType::optional(Kind::string)});
  if (columns.empty()) throw GraphError("the log's pattern has no named group, such as (?<level>\\w+)");
  return {"regex " + compiled.source(), Schema(std::move(columns)),
          [compiled](const Schema& schema) { return std::make_unique<RegexSplitter>(compiled, schema); }};
}

}  // namespace millrace
