#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

AnyCollection AnyCollection::then(ElementTypePtr type, Implementation implementation, std::string payload) const {
  const CollectionId output = builder_->add_collection(std::move(type), id_);
  builder_->define({.payload = std::move(payload),
                    .inputs = {id_},
                    .outputs = {output},
                    .implementation = std::move(implementation)});
  return {*builder_, output};
}

namespace detail {

GraphBuilder& common_builder(const std::vector<AnyCollection>& collections) {
  if (collections.empty()) throw GraphError("a transform was applied to an empty list of PCollections");
  for (const AnyCollection& collection : collections) {
    if (&collection.builder() != &collections[0].builder()) {
      throw GraphError("a transform was applied to PCollections of different pipelines");
    }
  }
  return collections[0].builder();
}

std::vector<CollectionId> ids_of(const std::vector<AnyCollection>& collections) {
  std::vector<CollectionId> ids;
  ids.reserve(collections.size());
  for (const AnyCollection& collection : collections) ids.push_back(collection.id());
  return ids;
}

}  // namespace detail

}  // namespace millrace
