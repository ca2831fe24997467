#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/parse_log.hpp>
#include <millrace/engine/runtime/implementation.hpp>

namespace millrace::detail {
namespace {

class ParseOperator final : public Operator {
 public:
  ParseOperator(NodeContext& context, const LogFormat& format, std::shared_ptr<const Layout> layout)
      : Operator(context), layout_(std::move(layout)), reader_(format, *layout_) {}

 private:
  void process(const Batch& lines) override {
    Outlet& out = context().output();
    out.begin(lines);
    for (size_t row = 0; row < lines.size; ++row) {
      void* const slot = out.untyped_room_for(1);
      try {
        if (reader_.read(lines.values<std::string>()[row], slot)) out.added(1);
      } catch (...) {
        context().recover(lines, row);
      }
      out.end_row();
    }
    out.flush();
  }

  std::shared_ptr<const Layout> layout_;
  logs::Reader reader_;
};

}  // namespace

AnyCollection parse_log_lines(const AnyCollection& lines, const LogFormat& format, const LaidOut& target) {
  try {
    if (target.layout->members.empty()) throw GraphError("no column is asked for; logfmt's Rows need a schema");
    const logs::Reader trial(format, *target.layout);
  } catch (const GraphError& error) {
    lines.builder().refuse(error.what());
  }
  const auto make = [format, layout = target.layout](NodeContext& context) {
    return std::make_unique<ParseOperator>(context, format, layout);
  };
  return lines.then(target.type, {.make_operator = make, .windows = WindowUse::ignores}, format.description());
}

}  // namespace millrace::detail
