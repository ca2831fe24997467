#include <millrace/engine/monitor/outline.hpp>
#include <millrace/engine/monitor/screen.hpp>

#include <algorithm>

namespace millrace::monitor {

Outline::Outline(const Graph& graph) : parts_(graph.transforms.size()) {
  std::vector<TransformId> roots;
  for (auto node = graph.transforms.rbegin(); node != graph.transforms.rend(); ++node) {
    std::vector<TransformId>& parts = parts_[node->id];
    if (node->implementation) parts.clear();
    std::reverse(parts.begin(), parts.end());
    const bool is_shown = node->implementation ? node->urn != urn::kImpulse : !parts.empty();
    if (is_shown) (node->parent ? parts_[*node->parent] : roots).push_back(node->id);
  }
  for (const TransformNode& node : graph.transforms) {
    full_names_.push_back(show(node.name).text);
    outermost_.push_back(node.id);
  }
  std::for_each(roots.rbegin(), roots.rend(), [&](TransformId root) { add_boxes(graph, root, std::nullopt); });
  add_edges(graph);
}

void Outline::add_boxes(const Graph& graph, TransformId outer, std::optional<TransformId> parent) {
  TransformId inner = outer;
  while (parts_[inner].size() == 1) inner = parts_[inner][0];
  outermost_[inner] = outer;
  const size_t prefix = parent ? graph.transforms[*parent].name.size() + 1 : 0;
  boxes_.push_back({inner, parent, show(graph.transforms[outer].name.substr(prefix)).text, !parts_[inner].empty()});
  for (const TransformId part : parts_[inner]) add_boxes(graph, part, inner);
}

void Outline::add_edges(const Graph& graph) {
  std::vector<std::vector<Edge>> leaving(graph.collections.size());
  for (const Box& box : boxes_) {
    if (box.is_composite) continue;
    const TransformNode& node = graph.transforms[box.id];
    for (const CollectionId input : node.inputs) {
      for (const Edge& edge : leaving[input]) edges_.push_back({edge.from, box.id, edge.kind});
    }
    for (const CollectionId input : node.side_inputs) {
      for (const Edge& edge : leaving[input]) edges_.push_back({edge.from, box.id, Edge::Kind::side_input});
    }
    for (const CollectionId output : node.outputs) leaving[output].push_back({.from = box.id});
    if (node.dead_letters) leaving[*node.dead_letters].push_back({.from = box.id, .kind = Edge::Kind::dead_letters});
  }
}

}  // namespace millrace::monitor
