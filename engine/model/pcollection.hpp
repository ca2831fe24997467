#pragma once

#include <millrace/engine/model/graph_builder.hpp>

#include <tuple>
#include <vector>

namespace millrace {

/// The start of a pipeline, to which sources are applied.
class PBegin {
 public:
  explicit PBegin(GraphBuilder& builder) : builder_(&builder) {}
  GraphBuilder& builder() const { return *builder_; }

 private:
  GraphBuilder* builder_;
};

/// What a sink returns.
struct PDone {};

/// A PCollection of any type: a handle on an edge of the graph, valid for as long as its Pipeline.
class AnyCollection {
 public:
  AnyCollection(GraphBuilder& builder, CollectionId id) : builder_(&builder), id_(id) {}

  /// For applying a source inside a composite.
  PBegin pipeline() const { return PBegin(*builder_); }
  bool is_bounded() const { return node().bounded; }
  WindowingStrategy windowing() const { return node().windowing; }

  GraphBuilder& builder() const { return *builder_; }
  CollectionId id() const { return id_; }
  /// Valid until the next transform is applied.
  CollectionNode& node() const { return builder_->collection(id_); }

  /// Defines the transform that is being applied as a ParDo of this collection, with one output like it.
  AnyCollection then(ElementTypePtr type, Implementation implementation, std::string payload = {}) const;

 private:
  GraphBuilder* builder_;
  CollectionId id_;
};

template <Element T>
class PCollection : public AnyCollection {
 public:
  using value_type = T;
  explicit PCollection(const AnyCollection& untyped) : AnyCollection(untyped) {}
};

/// Both are in transforms/side_input.hpp.
template <class Contents>
class SideInput;
template <class Transform, class... Views>
class WithSideInputs;

namespace detail {

/// The collections in what a transform takes or returns.
template <class T>
void list_collections(const T& value, std::vector<AnyCollection>& found) {
  if constexpr (std::is_base_of_v<AnyCollection, T>) {
    found.push_back(value);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... parts) { (list_collections(parts, found), ...); }, value);
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& part : value) list_collections(part, found);
  }
}

template <class T>
inline constexpr bool is_input = std::is_base_of_v<AnyCollection, T> || std::is_same_v<T, PBegin>;
template <class T>
inline constexpr bool is_input<std::vector<T>> = std::is_base_of_v<AnyCollection, T>;
template <class... T>
inline constexpr bool is_input<std::tuple<T...>> = sizeof...(T) > 0 && (std::is_base_of_v<AnyCollection, T> && ...);

/// Throws GraphError unless there are some, all of one pipeline.
GraphBuilder& common_builder(const std::vector<AnyCollection>& collections);
std::vector<CollectionId> ids_of(const std::vector<AnyCollection>& collections);

template <class Input>
GraphBuilder& builder_of(const Input& input) {
  if constexpr (requires { input.builder(); }) {
    return input.builder();
  } else {
    std::vector<AnyCollection> inputs;
    list_collections(input, inputs);
    return common_builder(inputs);
  }
}

}  // namespace detail

/// A transform is anything with expand(). Its default name is what its name() returns, or else that of its type.
template <class Transform, class Input>
concept TransformOf = requires(const Transform& transform, const Input& input) { transform.expand(input); };

template <class Transform>
struct Named {
  std::string chosen_name;
  Transform transform;

  template <class Input>
    requires TransformOf<Transform, Input>
  auto expand(const Input& input) const {
    return transform.expand(input);
  }
};

/// Gives a transform the name by which errors, metrics and saved state know it.
template <class Transform>
Named<Transform> named(std::string name, Transform transform) {
  return {std::move(name), std::move(transform)};
}

template <class Transform>
std::string name_of(const Transform& transform) {
  if constexpr (requires { transform.chosen_name; }) {
    return transform.chosen_name;
  } else if constexpr (requires { transform.name(); }) {
    return std::string(transform.name());
  } else {
    return short_type_name(typeid(Transform));
  }
}

/// Applies a transform to a PCollection, to a vector or tuple of them, or to the start of a pipeline.
template <class Input, TransformOf<Input> Transform>
  requires detail::is_input<Input>
auto operator|(const Input& input, const Transform& transform) {
  std::vector<AnyCollection> inputs;
  std::vector<AnyCollection> outputs;
  detail::list_collections(input, inputs);
  GraphBuilder::Scope scope(detail::builder_of(input), name_of(transform), requires { transform.chosen_name; });
  if constexpr (std::is_void_v<decltype(transform.expand(input))>) {
    transform.expand(input);
    scope.finish(detail::ids_of(inputs), {});
    return PDone{};
  } else {
    auto result = transform.expand(input);
    detail::list_collections(result, outputs);
    scope.finish(detail::ids_of(inputs), detail::ids_of(outputs));
    return result;
  }
}

}  // namespace millrace
