#include <millrace/engine/coders/urns.hpp>
#include <millrace/engine/portable/fn_api/names.hpp>
#include <millrace/engine/portable/fn_api/stage_graph.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>
#include <millrace/engine/portable/parts/reading.hpp>
#include <millrace/engine/transforms/flatten.hpp>

#include <algorithm>
#include <set>

namespace millrace::portable {

namespace {

namespace beam = org::apache::beam::model::pipeline::v1;

constexpr std::string_view kSource = "beam:runner:source:v1";
constexpr std::string_view kSink = "beam:runner:sink:v1";
constexpr std::string_view kPair = "beam:transform:sdf_pair_with_restriction:v1";
constexpr std::string_view kSize = "beam:transform:sdf_split_and_size_restrictions:v1";
constexpr std::string_view kTruncate = "beam:transform:sdf_truncate_sized_restrictions:v1";
constexpr std::string_view kRead = "beam:transform:sdf_process_sized_element_and_restrictions:v1";

class StageBuilder {
 public:
  StageBuilder(const fn::ProcessBundleDescriptor& descriptor, const Graph& program, const Lowered& lowered,
               const StageHooks& hooks)
      : descriptor_(descriptor), program_(program), lowered_(lowered), hooks_(hooks) {
    stage_.graph.collections = *lowered.collections;
  }

  StageGraph run() && {
    std::vector<const Entry*> order;
    std::set<const Entry*> seen;
    for (const Entry& entry : descriptor_.transforms()) {
      if (entry.second.spec().urn() == kSource) sort_from(entry, seen, order);
    }
    if (order.empty() || order.size() != descriptor_.transforms().size()) throw Error("a stage has no one source");
    std::ranges::reverse(order);
    // Ports and Flattens take their types from their neighbours.
    for (const Entry* entry : order) find_types(entry->second);
    for (auto entry = order.rbegin(); entry != order.rend(); ++entry) pass_type_on((*entry)->second);
    for (const Entry* entry : order) pass_type_on(entry->second);
    for (const Entry* entry : order) add(entry->first, entry->second);
    return std::move(stage_);
  }

 private:
  using Entry = google::protobuf::MapPair<std::string, beam::PTransform>;

  static bool is_ours(const beam::PTransform& transform) {
    const std::string& name = transform.spec().urn();
    return name == urn::kParDo || name == kPair || name == kSize || name == kTruncate || name == kRead;
  }

  static std::vector<std::string> main_inputs(const beam::PTransform& transform) {
    if (is_ours(transform)) return {transform.inputs().at(kMainInput)};
    std::vector<std::string> inputs;
    for (const auto& [name, id] : transform.inputs()) inputs.push_back(id);
    return inputs;
  }

  /// Lists each after all that it feeds.
  void sort_from(const Entry& entry, std::set<const Entry*>& seen, std::vector<const Entry*>& order) const {
    if (!seen.insert(&entry).second) return;
    for (const auto& [name, output] : entry.second.outputs()) {
      for (const Entry& next : descriptor_.transforms()) {
        if (std::ranges::count(main_inputs(next.second), output) > 0) sort_from(next, seen, order);
      }
    }
    order.push_back(&entry);
  }

  const Part& part_of(const beam::PTransform& transform) const {
    beam::ParDoPayload payload;
    payload.ParseFromString(transform.spec().payload());
    const auto part = std::ranges::find(lowered_.parts, payload.do_fn().payload(), &Part::id);
    if (part == lowered_.parts.end()) throw Error("this program has no transform " + transform.unique_name());
    return *part;
  }

  static bool makes_restrictions(const beam::PTransform& transform) {
    return transform.spec().urn() != urn::kParDo && transform.spec().urn() != kRead;
  }

  std::vector<std::string> outputs_of(const beam::PTransform& transform) const {
    std::vector<std::string> outputs;
    if (!is_ours(transform) || makes_restrictions(transform)) {
      for (const auto& [name, id] : transform.outputs()) outputs.push_back(id);
      return outputs;
    }
    for (size_t i = 0, count = part_of(transform).outputs.size(); i < count; ++i) {
      const auto found = transform.outputs().find(output_name(i));
      outputs.push_back(found != transform.outputs().end() ? found->second : "");
    }
    return outputs;
  }

  CollectionId add_collection(CollectionId like, ElementTypePtr type = nullptr) {
    CollectionNode node = stage_.graph.collections[like];
    node.id = static_cast<CollectionId>(stage_.graph.collections.size());
    if (type) node.type = std::move(type);
    return stage_.graph.collections.emplace_back(std::move(node)).id;
  }

  void define(const std::string& id, CollectionId like, ElementTypePtr type = nullptr) {
    if (!id.empty() && !collections_.contains(id)) collections_[id] = add_collection(like, std::move(type));
  }

  void find_types(const beam::PTransform& transform) {
    if (!is_ours(transform)) return;
    const Part& part = part_of(transform);
    const std::string& name = transform.spec().urn();
    const ElementTypePtr restricted = element_type<Restricted>();
    const ElementTypePtr sized = element_type<SizedRestricted>();
    const bool takes_elements = name == urn::kParDo || name == kPair;
    define(main_inputs(transform)[0], part.inputs[0], takes_elements ? nullptr : name == kSize ? restricted : sized);
    const std::vector<std::string> outputs = outputs_of(transform);
    if (makes_restrictions(transform)) return define(outputs.at(0), part.inputs[0], name == kPair ? restricted : sized);
    for (size_t i = 0; i < outputs.size(); ++i) define(outputs[i], part.outputs[i]);
  }

  void pass_type_on(const beam::PTransform& transform) {
    if (transform.spec().urn() != urn::kFlatten) return;
    std::vector<std::string> ends = main_inputs(transform);
    ends.push_back(outputs_of(transform).at(0));
    const auto known = std::ranges::find_if(ends, [&](const std::string& id) { return collections_.contains(id); });
    for (size_t i = 0; known != ends.end() && i < ends.size(); ++i) define(ends[i], collections_[*known]);
  }

  CollectionId collection(const std::string& id) const {
    const auto found = collections_.find(id);
    if (found == collections_.end()) throw Error("nothing in its stage says what the collection " + id + " holds");
    return found->second;
  }

  /// A length before bytes changes nothing.
  CoderSpec coder(const std::string& id) const {
    const beam::Coder& proto = descriptor_.coders().at(id);
    CoderSpec spec{proto.spec().urn()};
    for (const std::string& component : proto.component_coder_ids()) spec.components.push_back(coder(component));
    const bool is_bytes = spec.urn == coder_urn::kLengthPrefix && spec.components.at(0).urn == coder_urn::kBytes;
    return is_bytes ? spec.components[0] : spec;
  }

  std::string endpoint_of_port(const beam::PTransform& transform, const CollectionNode& node) const {
    fn::RemoteGrpcPort port;
    port.ParseFromString(transform.spec().payload());
    const CoderSpec window{is_in_global_window(node) ? coder_urn::kGlobalWindow : coder_urn::kIntervalWindow};
    const CoderSpec ours{coder_urn::kWindowedValue, "", {wire_coder(*node.type), window}};
    if (const CoderSpec theirs = coder(port.coder_id()); theirs != ours) {
      throw Error("the runner has changed a coder from " + to_string(ours) + " to " + to_string(theirs));
    }
    return port.api_service_descriptor().url();
  }

  Implementation implementation_of(const std::string& name, const Part& part, size_t link) const {
    if (name == kPair) return pair_with_restriction();
    if (name == kSize) return size_restrictions();
    if (name == kTruncate) return truncate_restrictions();
    Bundle& bundle = hooks_.bundle_of(link);
    return name == kRead ? read_restrictions(part.reading, bundle) : part.make(bundle);
  }

  void add(const std::string& id, const beam::PTransform& transform) {
    const size_t place = stage_.links.size();
    const std::string& name = transform.spec().urn();
    StageGraph::Link link{id, is_ours(transform) ? &part_of(transform) : nullptr, outputs_of(transform)};
    TransformNode node{.id = static_cast<TransformId>(place),
                       .name = link.part ? program_.transforms[link.part->origin].name : id};
    for (const std::string& input : main_inputs(transform)) node.inputs.push_back(collection(input));
    for (size_t i = 0; i < link.outputs.size(); ++i) {
      node.outputs.push_back(link.outputs[i].empty() ? add_collection(link.part->outputs[i])
                                                     : collection(link.outputs[i]));
    }
    if (link.part != nullptr && link.part->has_dead_letters) {
      node.dead_letters = node.outputs.back();
      node.outputs.pop_back();
    }

    Implementation implementation = detail::pass_through(WindowUse::ignores);
    if (link.part != nullptr) {
      implementation = implementation_of(name, *link.part, place);
    } else if (name == kSource || name == kSink) {
      const CollectionNode& carried = stage_.graph.collections[(name == kSink ? node.inputs : node.outputs).at(0)];
      link.endpoint = endpoint_of_port(transform, carried);
      if (name == kSink) implementation = hooks_.make_sink(place, carried);
    } else if (name != urn::kFlatten) {
      throw Error("a worker cannot run " + name);
    }
    node.implementation = std::make_shared<const Implementation>(std::move(implementation));
    stage_.graph.transforms.push_back(std::move(node));
    stage_.links.push_back(std::move(link));
  }

  const fn::ProcessBundleDescriptor& descriptor_;
  const Graph& program_;
  const Lowered& lowered_;
  const StageHooks& hooks_;
  StageGraph stage_;
  std::map<std::string, CollectionId> collections_;
};

}  // namespace

StageGraph build_stage(const fn::ProcessBundleDescriptor& descriptor, const Graph& program, const Lowered& lowered,
                       const StageHooks& hooks) {
  return StageBuilder(descriptor, program, lowered, hooks).run();
}

}  // namespace millrace::portable
