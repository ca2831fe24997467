#include <millrace/engine/monitor/graph_export.hpp>
#include <millrace/engine/monitor/outline.hpp>

#include <fmt/core.h>

namespace millrace {

namespace {

using monitor::Outline;

/// Format strings. Boxes get their id and label, and edges their ends and label.
struct Language {
  const char* begin;
  const char* box;
  const char* open_composite;
  const char* close_composite;
  const char* edge;
  const char* dashed_edge;
  const char* end;
  std::string (*quote)(char);
};

constexpr Language kDot{
    .begin = "digraph pipeline {\n  node [shape=box, style=rounded];\n",
    .box = "t{} [label=\"{}\"];",
    .open_composite = "subgraph cluster_{} {{ label=\"{}\"; labeljust=l;",
    .close_composite = "}",
    .edge = "t{} -> t{};",
    .dashed_edge = "t{} -> t{} [style=dashed, label=\"{}\"];",
    .end = "}\n",
    .quote = [](char c) { return c == '&' ? "&amp;" : std::string(c == '"' || c == '\\' ? 1 : 0, '\\') + c; }};

// Mermaid reads HTML, Markdown and directives even inside quotes.
constexpr Language kMermaid{.begin = "flowchart TD\n",
                            .box = "t{}(\"{}\")",
                            .open_composite = "subgraph t{} [\"{}\"]",
                            .close_composite = "end",
                            .edge = "t{} --> t{}",
                            .dashed_edge = "t{0} -. {2} .-> t{1}",
                            .end = "",
                            .quote = [](char c) {
                              const bool is_special =
                                  std::string_view("\"#$%&*:;<>[\\]_`{|}").find(c) != std::string::npos;
                              return is_special ? fmt::format("#{};", int{c}) : std::string(1, c);
                            }};

}  // namespace

std::string export_graph(const Graph& graph, GraphFormat format) {
  const Language& language = format == GraphFormat::dot ? kDot : kMermaid;
  const Outline outline(graph);
  std::string text = language.begin;
  std::vector<TransformId> open;
  const auto add_line = [&](const std::string& line) { text.append(2 * (open.size() + 1), ' ').append(line) += '\n'; };
  const auto close_up_to = [&](std::optional<TransformId> parent) {
    while (!open.empty() && open.back() != parent) {
      open.pop_back();
      add_line(language.close_composite);
    }
  };
  for (const Outline::Box& box : outline.boxes()) {
    close_up_to(box.parent);
    std::string label;
    for (const char c : box.label) label += language.quote(c);
    add_line(fmt::format(fmt::runtime(box.is_composite ? language.open_composite : language.box), box.id, label));
    if (box.is_composite) open.push_back(box.id);
  }
  close_up_to(std::nullopt);
  for (const auto& [from, to, kind] : outline.edges()) {
    add_line(fmt::format(fmt::runtime(kind == Outline::Edge::Kind::main ? language.edge : language.dashed_edge), from,
                         to, kind == Outline::Edge::Kind::side_input ? "side input" : "dead letters"));
  }
  return text + language.end;
}

}  // namespace millrace
