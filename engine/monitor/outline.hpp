#pragma once

#include <millrace/engine/model/graph.hpp>

namespace millrace::monitor {

/// A graph as it is shown: the transforms that the embedded engine runs, inside their composites. Impulses are left
/// out, and a composite of one part is one box with it. Its texts are harmless: see show().
class Outline {
 public:
  struct Box {
    /// Of the innermost transform that it stands for.
    TransformId id = 0;
    std::optional<TransformId> parent;
    /// The last part of its name.
    std::string label;
    bool is_composite = false;
  };
  struct Edge {
    enum class Kind : uint8_t { main, side_input, dead_letters };
    TransformId from = 0;
    TransformId to = 0;
    Kind kind = Kind::main;
  };

  explicit Outline(const Graph& graph);

  /// A composite comes before its parts, and a producer before its consumers.
  const std::vector<Box>& boxes() const { return boxes_; }
  /// Between boxes that are not composites.
  const std::vector<Edge>& edges() const { return edges_; }
  /// The name of any transform, as logs and metrics have it.
  const std::string& full_name(TransformId transform) const { return full_names_[transform]; }
  /// The same without the parts that its box hides: "Read" for "Read/ReadFiles".
  const std::string& name(TransformId transform) const { return full_names_[outermost_[transform]]; }

 private:
  void add_boxes(const Graph& graph, TransformId outer, std::optional<TransformId> parent);
  void add_edges(const Graph& graph);

  std::vector<Box> boxes_;
  std::vector<Edge> edges_;
  std::vector<std::string> full_names_;
  std::vector<TransformId> outermost_;
  /// For each transform, those of its children that are or hold a box.
  std::vector<std::vector<TransformId>> parts_;
};

}  // namespace millrace::monitor
