#include <millrace/engine/base/error.hpp>
#include <millrace/engine/model/graph_builder.hpp>

#include <boost/core/demangle.hpp>

namespace millrace {

GraphBuilder::Scope::Scope(GraphBuilder& builder, const std::string& name, bool chosen_by_user)
    : builder_(builder),
      id_(static_cast<TransformId>(builder.graph_.transforms.size())),
      collections_before_(builder.graph_.collections.size()) {
  TransformNode node{.id = id_};
  if (name.empty()) throw GraphError("a transform's name cannot be empty");
  if (!builder.open_.empty()) node.parent = builder.open_.back();
  const std::string wanted = node.parent ? builder.current().name + "/" + name : name;
  node.name = wanted;
  while (!builder.names_.try_emplace(node.name, 1).second) {
    if (chosen_by_user) throw GraphError("two transforms are named \"" + wanted + "\"; give each a name of its own");
    node.name = wanted + std::to_string(++builder.names_[wanted]);
  }
  builder.graph_.transforms.push_back(std::move(node));
  builder.open_.push_back(id_);
}

GraphBuilder::Scope::~Scope() {
  builder_.open_.pop_back();
  if (finished_) return;
  Graph& graph = builder_.graph_;
  for (; graph.transforms.size() > id_; graph.transforms.pop_back())
    builder_.names_.erase(graph.transforms.back().name);
  while (graph.collections.size() > collections_before_) graph.collections.pop_back();
}

void GraphBuilder::Scope::finish(std::vector<CollectionId> inputs, std::vector<CollectionId> outputs) {
  TransformNode& node = builder_.current();
  if (!node.implementation) {
    node.inputs = std::move(inputs);
    node.outputs = std::move(outputs);
  }
  if (node.parent) builder_.transform(*node.parent).children.push_back(id_);
  finished_ = true;
}

CollectionId GraphBuilder::add_collection(CollectionNode collection) {
  collection.id = static_cast<CollectionId>(graph_.collections.size());
  return graph_.collections.emplace_back(std::move(collection)).id;
}

CollectionId GraphBuilder::add_collection(ElementTypePtr type, CollectionId like) {
  CollectionNode node = collection(like);
  node.type = std::move(type);
  return add_collection(std::move(node));
}

void GraphBuilder::define(Definition definition) {
  if (open_.empty() || current().implementation) {
    throw GraphError("a transform's expand() was called directly; apply it with | instead");
  }
  TransformNode& node = current();
  node.urn = definition.urn;
  node.payload = std::move(definition.payload);
  node.inputs = std::move(definition.inputs);
  node.side_inputs = std::move(definition.side_inputs);
  node.outputs = std::move(definition.outputs);
  node.implementation = std::make_shared<const Implementation>(std::move(definition.implementation));
}

const std::string& GraphBuilder::learn(const std::string& question, FunctionRef<std::string()> ask) {
  if (const auto known = graph_.learned.find(question); known != graph_.learned.end()) return known->second;
  if (!recalled_) recalled_ = recall ? recall() : std::map<std::string, std::string>();
  const auto earlier = recalled_->find(question);
  return graph_.learned.emplace(question, earlier != recalled_->end() ? earlier->second : ask()).first->second;
}

void GraphBuilder::refuse(const std::string& cause) const {
  throw GraphError(open_.empty() ? cause : graph_.transforms[open_.back()].name + ": " + cause);
}

std::string short_type_name(const std::type_info& type) {
  std::string name;
  int depth = 0;
  for (const char c : boost::core::demangle(type.name())) {
    if (c == '<' || c == '(' || c == '{' || c == '[') ++depth;
    if (depth == 0) name += c;
    if (c == '>' || c == ')' || c == '}' || c == ']') --depth;
  }
  name.erase(0, name.rfind(':') + 1);
  return name.empty() || name.starts_with('$') ? "Lambda" : name;
}

}  // namespace millrace
