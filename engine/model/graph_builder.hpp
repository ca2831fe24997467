#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/runtime/implementation.hpp>

#include <map>
#include <string>
#include <typeinfo>

namespace millrace {

class AssertionLedger;

/// What a transform's expand() says when the transform is a primitive, or has an implementation besides its parts.
struct Definition {
  std::string_view urn = urn::kParDo;
  std::string payload;
  std::vector<CollectionId> inputs;
  std::vector<CollectionId> side_inputs;
  std::vector<CollectionId> outputs;
  Implementation implementation;
};

/// Grows a graph as transforms are applied. One thread at a time.
class GraphBuilder {
 public:
  /// The application of one transform. Those applied during its lifetime are its children.
  class Scope {
   public:
    /// A name that the user chose must be unique among its siblings; another gets a number if it is not.
    Scope(GraphBuilder& builder, const std::string& name, bool chosen_by_user);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    /// Without finish(), takes the transform out of the graph again.
    ~Scope();
    void finish(std::vector<CollectionId> inputs, std::vector<CollectionId> outputs);

   private:
    GraphBuilder& builder_;
    TransformId id_;
    size_t collections_before_;
    bool finished_ = false;
  };

  const Graph& graph() const { return graph_; }
  CollectionNode& collection(CollectionId id) { return graph_.collections[id]; }
  /// The transform that is being applied.
  TransformNode& current() { return graph_.transforms[open_.back()]; }
  TransformNode& transform(TransformId id) { return graph_.transforms[id]; }

  CollectionId add_collection(CollectionNode collection);
  /// One with the windowing and boundedness of `like`.
  CollectionId add_collection(ElementTypePtr type, CollectionId like);
  void define(Definition definition);
  /// For what the graph's shape depends on and the program does not say, such as an inferred schema. The answer is kept
  /// in the graph and in checkpoints, and a job that resumes gets it back without `ask` being called. Neither the
  /// question nor the answer may hold a secret.
  const std::string& learn(const std::string& question, FunctionRef<std::string()> ask);
  /// Throws a GraphError in the name of the transform that is being applied.
  [[noreturn]] void refuse(const std::string& cause) const;

  /// Whether many workers will run the graph. A transform whose stage needs one process then expands into others.
  bool is_distributed = false;
  /// Set in a TestPipeline, which makes sure that each assertion in it has run.
  AssertionLedger* assertions = nullptr;
  /// Set by the pipeline: gives what the run that it will continue had learned.
  std::function<std::map<std::string, std::string>()> recall;

 private:
  Graph graph_;
  std::vector<TransformId> open_;
  /// The names in use, each with the last number that was put after it.
  std::map<std::string, int> names_;
  std::optional<std::map<std::string, std::string>> recalled_;
};

/// A type's name without its namespaces and template arguments.
std::string short_type_name(const std::type_info& type);

}  // namespace millrace
