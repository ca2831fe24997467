// Any text is planned or refused with a SqlError.

#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/sql/session.hpp>

namespace {

namespace sql = mr::sql;

class AnyTable final : public sql::Table {
 public:
  explicit AnyTable(const sql::TableDefinition& definition)
      : columns_(definition.columns), is_endless_(definition.location.starts_with('~')) {
    if (!columns_.empty() || definition.is_target) return;
    columns_ = {{"id", sql::TypeId::bigint},
                {"name", sql::TypeId::varchar},
                {"dept", sql::TypeId::integer},
                {"pay", sql::Type::decimal(10, 2)},
                {"x", sql::TypeId::float64},
                {"ts", sql::TypeId::timestamp},
                {"items", sql::Type::array(sql::TypeId::integer)},
                {"r", sql::Type::row({{"n", sql::TypeId::bigint}, {"title", sql::TypeId::varchar}})}};
  }

  std::string description() const override { return "a table"; }
  const sql::Columns& columns() const override { return columns_; }
  sql::TableFacts facts() const override { return {.is_endless = is_endless_}; }
  mr::AnyCollection read(const mr::PBegin& /*begin*/, const std::vector<sql::Wanted>& /*wanted*/) const override {
    throw std::logic_error("planning reads no table");
  }

 private:
  sql::Columns columns_;
  bool is_endless_;
};

sql::TablePtr open(const sql::TableDefinition& definition, mr::GraphBuilder& /*builder*/) {
  return std::make_shared<AnyTable>(definition);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const mr::Pipeline pipeline(mr::PipelineOptions{});
  mr::GraphBuilder& builder = pipeline.begin().builder();
  const std::string text(reinterpret_cast<const char*>(data), size);
  sql::Catalog catalog{.table_types = {{"text", "", open}}, .parameters = {{"1", sql::bigint_constant(1)}}};
  // The names that the seeds use. Those with a tilde are endless.
  for (const std::string name : {"emp", "dept", "a", "~b", "~hits", "lists"}) {
    catalog.tables[name.substr(name.find('~') + 1)] = open({name}, builder);
  }
  sql::Session session(std::move(catalog), {.max_delay = mr::Duration(5)});
  sql::Script::is_complete(text);
  try {
    const sql::Script script(text, "input");
    for (size_t i = 0; i < script.size(); ++i) session.prepare(script, i, builder);
  } catch (const sql::SqlError& error) {
    // An error quotes the text, which may have these words too.
    constexpr std::string_view kFault = "internal error";
    if (std::string_view(error.what()).find(kFault) != std::string::npos && text.find("internal") == std::string::npos)
      throw;
  }
  return 0;
}
