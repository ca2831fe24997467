#include <millrace/engine/coders/urns.hpp>
#include <millrace/engine/portable/fn_api/names.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>
#include <millrace/engine/portable/parts/reading.hpp>
#include <millrace/engine/portable/translation.hpp>
#include <millrace/engine/portable/windowing_proto.hpp>

#include <org/apache/beam/model/pipeline/v1/beam_runner_api.pb.h>

#include <algorithm>
#include <set>

namespace millrace::portable {

namespace {

using Kind = Part::Kind;

constexpr std::array kCapabilities{coder_urn::kBytes,
                                   coder_urn::kDouble,
                                   coder_urn::kKv,
                                   coder_urn::kIterable,
                                   coder_urn::kGlobalWindow,
                                   coder_urn::kIntervalWindow,
                                   coder_urn::kLengthPrefix,
                                   coder_urn::kWindowedValue,
                                   coder_urn::kTimer,
                                   "beam:protocol:progress_reporting:v1",
                                   "beam:protocol:multi_core_bundle_processing:v1",
                                   "beam:protocol:monitoring_info_short_ids:v1",
                                   "beam:transform:sdf_truncate_sized_restrictions:v1"};

std::string collection_id(CollectionId id) { return "c" + std::to_string(id); }

class Translation {
 public:
  Translation(const Graph& graph, Lowered lowered) : graph_(graph), lowered_(std::move(lowered)) {}

  beam::Pipeline run(const beam::Environment& environment) && {
    beam::Environment& own = (*components_.mutable_environments())[std::string(kEnvironmentId)] = environment;
    for (const char* capability : kCapabilities) own.add_capabilities(capability);
    for (const Part& part : lowered_.parts) {
      for (const auto* ids : {&part.inputs, &part.side_inputs}) {
        for (const CollectionId id : *ids) consumers_[id].push_back(&part);
      }
      if (part.kind == Kind::group_by_key) grouped_.insert({part.inputs[0], part.outputs[0]});
    }
    for (auto part = lowered_.parts.rbegin(); part != lowered_.parts.rend(); ++part) {
      if (part->kind == Kind::flatten && grouped_.contains(part->outputs[0]))
        grouped_.insert(part->inputs.begin(), part->inputs.end());
    }
    for (const Part& part : lowered_.parts) add_part(part);
    for (const auto& [id, parts] : composites_) connect_composite(id, parts);
    for (const std::string& requirement : requirements_) pipeline_.add_requirements(requirement);
    return std::move(pipeline_);
  }

 private:
  const CollectionNode& collection(CollectionId id) const { return (*lowered_.collections)[id]; }

  std::string add_coder(const CoderSpec& spec) {
    beam::Coder coder;
    coder.mutable_spec()->set_urn(spec.urn);
    for (const CoderSpec& component : spec.components) coder.add_component_coder_ids(add_coder(component));
    const auto [found, is_new] = coders_.try_emplace(to_string(spec), "coder" + std::to_string(coders_.size()));
    if (is_new) (*components_.mutable_coders())[found->second] = std::move(coder);
    return found->second;
  }

  std::string add_windowing(const CollectionNode& node) {
    // The runner's triggers matter only to its own groupings.
    const WindowingStrategy& own = node.windowing;
    beam::WindowingStrategy strategy =
        to_proto(grouped_.contains(node.id) ? own
                                            : WindowingStrategy{.window_fn = own.window_fn,
                                                                .allowed_lateness = own.allowed_lateness,
                                                                .already_merged = true});
    strategy.set_window_coder_id(
        add_coder({is_in_global_window(node) ? coder_urn::kGlobalWindow : coder_urn::kIntervalWindow}));
    strategy.set_environment_id(std::string(kEnvironmentId));
    const auto [found, is_new] =
        windowings_.try_emplace(strategy.SerializeAsString(), "windowing" + std::to_string(windowings_.size()));
    if (is_new) (*components_.mutable_windowing_strategies())[found->second] = std::move(strategy);
    return found->second;
  }

  void add_collection(const CollectionNode& node, const std::string& name) {
    beam::PCollection& proto = (*components_.mutable_pcollections())[collection_id(node.id)];
    proto.set_unique_name(name);
    proto.set_coder_id(add_coder(wire_coder(*node.type)));
    proto.set_is_bounded(node.bounded ? beam::IsBounded::BOUNDED : beam::IsBounded::UNBOUNDED);
    proto.set_windowing_strategy_id(add_windowing(node));
  }

  beam::PTransform& transform(const std::string& id) { return (*components_.mutable_transforms())[id]; }

  /// Adds it, and the composites that it is the first part of.
  beam::PTransform& place(const Part& part) {
    std::vector<std::string> path{part.id};
    if (!part.reshuffle.empty()) path.push_back(part.reshuffle);
    for (std::optional<TransformId> at = part.origin; at; at = graph_.transforms[*at].parent) {
      if (graph_.transforms[*at].name != part.id) path.push_back(graph_.transforms[*at].name);
    }
    for (size_t i = 0; i < path.size(); ++i) {
      if (i > 0) composites_[path[i]].push_back(&part);
      if (!transform(path[i]).unique_name().empty()) continue;
      transform(path[i]).set_unique_name(path[i]);
      i + 1 < path.size() ? transform(path[i + 1]).add_subtransforms(path[i])
                          : pipeline_.add_root_transform_ids(path[i]);
    }
    if (!part.reshuffle.empty()) transform(part.reshuffle).mutable_spec()->set_urn("beam:transform:reshuffle:v1");
    return transform(part.id);
  }

  void connect_composite(const std::string& id, const std::vector<const Part*>& parts) {
    beam::PTransform& composite = transform(id);
    std::set<CollectionId> made;
    const auto is_outside = [&](const Part* part) { return std::ranges::find(parts, part) == parts.end(); };
    for (const Part* part : parts) {
      for (const auto* ids : {&part->inputs, &part->side_inputs}) {
        for (const CollectionId input : *ids) {
          if (!made.contains(input)) (*composite.mutable_inputs())[collection_id(input)] = collection_id(input);
        }
      }
      for (const CollectionId output : part->outputs) {
        made.insert(output);
        if (!consumers_[output].empty() && std::ranges::none_of(consumers_[output], is_outside)) continue;
        (*composite.mutable_outputs())[collection_id(output)] = collection_id(output);
      }
    }
  }

  void add_part(const Part& part) {
    beam::PTransform& proto = place(part);
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      (*proto.mutable_inputs())[kMainInput + (i == 0 ? "" : std::to_string(i))] = collection_id(part.inputs[i]);
    }
    for (size_t i = 0; i < part.side_inputs.size(); ++i) {
      (*proto.mutable_inputs())[side_input_name(i)] = collection_id(part.side_inputs[i]);
    }
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      (*proto.mutable_outputs())[output_name(i)] = collection_id(part.outputs[i]);
      add_collection(collection(part.outputs[i]), part.id + "." + output_name(i));
    }
    beam::FunctionSpec& spec = *proto.mutable_spec();
    if (part.kind == Kind::impulse) return spec.set_urn(std::string(urn::kImpulse));
    if (part.kind == Kind::flatten) return spec.set_urn(std::string(urn::kFlatten));
    if (part.kind == Kind::group_by_key) return spec.set_urn(std::string(urn::kGroupByKey));
    if (part.kind == Kind::test_stream) {
      spec.set_urn(std::string(urn::kTestStream));
      return spec.set_payload(script_of(part).SerializeAsString());
    }
    spec.set_urn(std::string(urn::kParDo));
    spec.set_payload(par_do_of(part).SerializeAsString());
    proto.set_environment_id(std::string(kEnvironmentId));
  }

  beam::ParDoPayload par_do_of(const Part& part) {
    beam::ParDoPayload payload;
    payload.mutable_do_fn()->set_urn("millrace:part:v1");
    payload.mutable_do_fn()->set_payload(part.id);
    for (size_t i = 0; i < part.side_inputs.size(); ++i) {
      beam::SideInput& side = (*payload.mutable_side_inputs())[side_input_name(i)];
      side.mutable_access_pattern()->set_urn("beam:side_input:iterable:v1");
      side.mutable_view_fn()->set_urn("millrace:view:v1");
      side.mutable_window_mapping_fn()->set_urn(is_in_global_window(collection(part.side_inputs[i]))
                                                    ? "beam:window_mapping_fn:global:v1"
                                                    : "millrace:window_mapping:v1");
    }
    const CoderSpec bytes{coder_urn::kBytes};
    if (part.kind == Kind::splittable) {
      requirements_.insert("beam:requirement:pardo:splittable_dofn:v1");
      payload.set_restriction_coder_id(add_coder(bytes));
      payload.set_requests_finalization(!part.reading->source->splits_are_finite);
      if (payload.requests_finalization()) requirements_.insert("beam:requirement:pardo:finalization:v1");
    }
    if (part.kind != Kind::stateful) return payload;
    requirements_.insert("beam:requirement:pardo:stateful:v1");
    beam::StateSpec& state = (*payload.mutable_state_specs())[kStateId];
    state.mutable_bag_spec()->set_element_coder_id(add_coder(bytes));
    state.mutable_protocol()->set_urn("beam:user_state:bag:v1");
    for (const Clock clock : {Clock::event, Clock::processing}) {
      beam::TimerFamilySpec& timers = (*payload.mutable_timer_family_specs())[timer_family(clock)];
      timers.set_time_domain(clock == Clock::event ? beam::TimeDomain::EVENT_TIME : beam::TimeDomain::PROCESSING_TIME);
      timers.set_timer_family_coder_id(add_coder({coder_urn::kTimer, "", {bytes, {coder_urn::kGlobalWindow}}}));
    }
    return payload;
  }

  beam::TestStreamPayload script_of(const Part& part) {
    const CollectionNode& output = collection(part.outputs[0]);
    WireCoder coder(output);
    beam::TestStreamPayload payload;
    payload.set_coder_id(add_coder(wire_coder(*output.type)));
    ScriptSharing::Event before{.watermark = Timestamp::min()};
    for (const ScriptSharing::Event& event : part.script->events) {
      const Batch batch = event.elements ? event.elements->batch() : Batch();
      auto* const elements = batch.size > 0 ? payload.add_events()->mutable_element_event() : nullptr;
      for (size_t row = 0; row < batch.size; ++row) {
        auto& element = *elements->add_elements();
        element.set_encoded_element(coder.encode_alone(batch, row));
        element.set_timestamp(batch.timestamps[row].millis());
      }
      if (event.watermark > before.watermark) {
        payload.add_events()->mutable_watermark_event()->set_new_watermark(event.watermark.millis());
      }
      if (event.clock > before.clock) {
        payload.add_events()->mutable_processing_time_event()->set_advance_duration(
            (event.clock - before.clock).count());
      }
      before = event;
    }
    if (before.watermark < Timestamp::max()) {
      payload.add_events()->mutable_watermark_event()->set_new_watermark(Timestamp::max().millis());
    }
    return payload;
  }

  const Graph& graph_;
  Lowered lowered_;
  beam::Pipeline pipeline_;
  beam::Components& components_ = *pipeline_.mutable_components();
  std::map<CollectionId, std::vector<const Part*>> consumers_;
  /// What goes into the runner's groupings, or comes out.
  std::set<CollectionId> grouped_;
  std::map<std::string, std::vector<const Part*>> composites_;
  /// The ids of those that have been added.
  std::map<std::string, std::string> coders_;
  std::map<std::string, std::string> windowings_;
  std::set<std::string> requirements_;
};

}  // namespace

beam::Pipeline translate(const Graph& graph, const PipelineOptions& options, const beam::Environment& environment) {
  return Translation(graph, lower(graph, options)).run(environment);
}

}  // namespace millrace::portable
