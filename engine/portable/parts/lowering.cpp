#include <millrace/engine/portable/parts/combining.hpp>
#include <millrace/engine/portable/parts/hosting.hpp>
#include <millrace/engine/portable/parts/keyed_state.hpp>
#include <millrace/engine/portable/parts/late_windows.hpp>
#include <millrace/engine/portable/parts/limits.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>
#include <millrace/engine/portable/parts/reading.hpp>
#include <millrace/engine/portable/parts/side_inputs.hpp>

#include <algorithm>
#include <set>

namespace millrace::portable {

namespace {

using Kind = Part::Kind;
using Nodes = std::vector<const TransformNode*>;

template <class Derived>
std::shared_ptr<const Derived> sharing_of(const TransformNode& node) {
  return std::dynamic_pointer_cast<const Derived>(node.implementation->sharing);
}

bool shares_as(const TransformNode& node, Sharing::Kind kind) {
  return node.implementation->sharing && node.implementation->sharing->kind == kind;
}

std::function<Implementation(Bundle&)> always(Implementation implementation) {
  return [implementation = std::move(implementation)](Bundle& /*bundle*/) { return implementation; };
}

[[noreturn]] void refuse(const TransformNode& node, const std::string& cause) {
  throw GraphError(node.name + ": " + cause);
}

/// A composite that has an implementation runs in place of its parts.
std::vector<TransformNode> those_that_run(const Graph& graph) {
  std::vector<TransformNode> running;
  std::vector<bool> is_covered(graph.transforms.size());
  for (const TransformNode& node : graph.transforms) {
    const bool is_inside = node.parent && is_covered[*node.parent];
    is_covered[node.id] = is_inside || node.implementation;
    if (!is_inside && node.implementation) running.push_back(node);
  }
  return running;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const PipelineOptions& options)
      : graph_(graph),
        limits_(options),
        out_{std::make_shared<std::vector<CollectionNode>>(graph.collections)},
        nodes_(assign_windows_late(those_that_run(graph), *out_.collections)) {
    for (const TransformNode& node : nodes_) {
      for (const CollectionId id : node.outputs) producers_[id].push_back(&node);
      if (node.dead_letters) producers_[*node.dead_letters].push_back(&node);
      for (const auto* ids : {&node.inputs, &node.side_inputs}) {
        for (const CollectionId id : *ids) consumers_[id].push_back(&node);
      }
    }
  }

  Lowered run() && {
    for (const TransformNode& node : nodes_) find_event_time(node);
    for (const TransformNode& node : nodes_) {
      node_ = &node;
      const size_t first = out_.parts.size();
      if (!absorbed_.contains(&node)) lower(node);
      if (node.dead_letters && producers_[*node.dead_letters].back() == &node) {
        add({.kind = Kind::flatten, .inputs = dead_letters_[*node.dead_letters], .outputs = {*node.dead_letters}},
            "DeadLetters");
      }
      const bool follows_its_windows = first > 0 && out_.parts[first - 1].origin == node.id;
      if (out_.parts.size() == first + 1 && !follows_its_windows) out_.parts.back().id = node.name;
    }
    return std::move(out_);
  }

 private:
  CollectionNode collection(CollectionId id) const { return (*out_.collections)[id]; }

  CollectionId add_collection(CollectionNode node) {
    node.id = static_cast<CollectionId>(out_.collections->size());
    return out_.collections->emplace_back(std::move(node)).id;
  }
  template <class T>
  CollectionId add_collection(bool bounded, const WindowingStrategy& windowing = {}) {
    return add_collection({.type = element_type<T>(), .bounded = bounded, .windowing = windowing});
  }

  void add(Part part, const std::string& role) {
    part.id = node_->name + "#" + role;
    part.origin = node_->id;
    out_.parts.push_back(std::move(part));
  }

  CollectionId add_impulse() {
    const CollectionId impulse = add_collection<Bytes>(true);
    add({.kind = Kind::impulse, .outputs = {impulse}}, "Impulse");
    return impulse;
  }

  /// A share of a dead-letter output, for one part to write to.
  CollectionId add_dead_letters(CollectionId all, bool bounded) {
    CollectionNode share = collection(all);
    share.bounded = bounded;
    return dead_letters_[all].emplace_back(add_collection(std::move(share)));
  }

  /// A ParDo that rejects as the transform in hand does.
  void add_par_do(Part part, const std::string& role) {
    part.has_dead_letters = node_->dead_letters.has_value();
    if (part.has_dead_letters) part.outputs.push_back(add_dead_letters(*node_->dead_letters, is_bounded(part.inputs)));
    add(std::move(part), role);
  }

  bool is_bounded(const std::vector<CollectionId>& ids) const {
    return std::ranges::all_of(ids, [&](CollectionId id) { return collection(id).bounded; });
  }

  void lower(const TransformNode& node) {
    if (const auto cause = limits_.why_not_endless(); cause && !is_bounded(node.outputs)) refuse(node, *cause);
    if (node.urn == urn::kImpulse) return add({.kind = Kind::impulse, .outputs = node.outputs}, "Impulse");
    if (node.urn == urn::kFlatten) return unpack_into(pack_inputs(node, {}, false), node.outputs[0]);
    if (node.implementation->make_operator) {
      return add_par_do({.inputs = node.inputs, .outputs = node.outputs, .make = always(*node.implementation)}, "Run");
    }
    if (const auto script = sharing_of<ScriptSharing>(node)) {
      return add({.kind = Kind::test_stream, .outputs = node.outputs, .script = script}, "Play");
    }
    if (const auto source = sharing_of<SourceSharing>(node)) return lower_source(node, source);
    if (const auto keyed = sharing_of<KeyedSharing>(node)) return lower_keyed(node, keyed);
    if (shares_as(node, Sharing::Kind::reshuffle)) return reshuffle(node.inputs[0], node.outputs[0]);
    if (shares_as(node, Sharing::Kind::any_share)) return add_host(excerpt_of({&node}), node.inputs, host_each_bundle);
    if (!node.side_inputs.empty()) return lower_with_side_inputs(node);
    if (node.inputs.empty()) refuse(node, "it reads in one process only, and cannot run on a distributed runner");
    if (!is_bounded(node.inputs) && !shares_as(node, Sharing::Kind::at_the_end)) {
      refuse(node, "it needs all of its endless input in one process, so it cannot run on a distributed runner");
    }
    gather(node, {});
  }

  // Excerpts.

  /// Its outputs are those of the last transform, and that one's dead letters.
  std::shared_ptr<Excerpt> excerpt_of(const Nodes& nodes) const {
    const TransformNode& last = *nodes.back();
    auto excerpt = std::make_shared<Excerpt>(Excerpt{out_.collections, {}, last.inputs, last.outputs});
    for (const TransformNode* node : nodes) excerpt->transforms.push_back(*node);
    if (last.dead_letters) excerpt->outputs.push_back(*last.dead_letters);
    return excerpt;
  }

  /// What a part that runs the excerpt makes.
  std::vector<CollectionId> outputs_for(const Excerpt& excerpt, bool bounded) {
    std::vector<CollectionId> outputs = excerpt.outputs;
    for (CollectionId& id : outputs) {
      if (producers_[id].front()->dead_letters == id) id = add_dead_letters(id, bounded);
    }
    return outputs;
  }

  template <class Host>
  void add_host(const std::shared_ptr<const Excerpt>& excerpt, const std::vector<CollectionId>& inputs,
                const Host& host, Kind kind = Kind::par_do) {
    add({.kind = kind,
         .inputs = inputs,
         .outputs = outputs_for(*excerpt, is_bounded(inputs)),
         .make = [excerpt, host](Bundle& bundle) { return host(excerpt, bundle); }},
        "Run");
  }

  // Shuffles.

  CollectionId group(CollectionId packets, const std::string& role = "Group") {
    const CollectionId groups = add_collection<PacketGroup>(collection(packets).bounded, collection(packets).windowing);
    add({.kind = Kind::group_by_key, .inputs = {packets}, .outputs = {groups}}, role);
    return groups;
  }

  /// The windowing of packets whose elements keep their own timestamps.
  static WindowingStrategy holding_back(Trigger trigger = {}) {
    return {.trigger = std::move(trigger), .timestamp_combiner = TimestampCombiner::earliest};
  }

  static std::function<Implementation(Bundle&)> packing(const CollectionNode& input, const Routing& routing) {
    return [type = input.type, routing](Bundle& bundle) { return pack(type, routing, bundle); };
  }

  void unpack_into(CollectionId packets, CollectionId to) {
    const auto make = [type = collection(to).type](Bundle& bundle) { return unpack_all(type, bundle); };
    add({.inputs = {packets}, .outputs = {to}, .make = make}, "Unpack");
  }

  /// `for_stage` is for a stage, which tells its inputs apart and must run even if they are empty.
  CollectionId pack_inputs(const TransformNode& node, Routing routing, bool for_stage = true) {
    std::vector<CollectionId> all;
    for (const CollectionId id : node.inputs) {
      const CollectionNode input = collection(id);
      if (for_stage) routing.input = all.size();
      if (routing.by == Routing::By::key) routing.windowing = input.windowing;
      all.push_back(add_collection<Packet>(input.bounded, holding_back()));
      add_par_do({.inputs = {id}, .outputs = {all.back()}, .make = packing(input, routing)},
                 "Pack" + std::to_string(all.size()));
    }
    if (for_stage && routing.by == Routing::By::nothing) {
      const CollectionId impulse = add_impulse();
      all.push_back(add_collection<Packet>(true, holding_back()));
      add({.inputs = {impulse}, .outputs = {all.back()}, .make = always(send_empty_packet())}, "Start");
    }
    if (all.size() == 1) return all[0];
    const CollectionId packets = add_collection<Packet>(is_bounded(all), holding_back());
    add({.kind = Kind::flatten, .inputs = all, .outputs = {packets}}, "Flatten");
    return packets;
  }

  /// The embedded stage runs on whatever share of the keys a bundle gets.
  void gather(const TransformNode& node, Routing routing) {
    add_host(excerpt_of({&node}), {group(pack_inputs(node, std::move(routing)))}, host_on_groups);
  }

  void reshuffle(CollectionId from, CollectionId to) {
    const CollectionNode input = collection(from);
    const CollectionId packets = add_collection<Packet>(input.bounded, holding_back(Always::fire()));
    add({.inputs = {from}, .outputs = {packets}, .make = packing(input, {.by = Routing::By::turn})}, "Scatter");
    const size_t first = out_.parts.size();
    const CollectionId groups = group(packets, "Move");
    const CollectionId moved = add_collection(collection(packets));
    add({.inputs = {groups}, .outputs = {moved}, .make = always(ungroup())}, "Ungroup");
    for (size_t i = first; i < out_.parts.size(); ++i) out_.parts[i].reshuffle = node_->name + "#Reshuffle";
    unpack_into(moved, to);
  }

  void lower_keyed(const TransformNode& node, const std::shared_ptr<const KeyedSharing>& keyed) {
    const CollectionNode input = collection(node.inputs[0]);
    const bool bounded = is_bounded(node.inputs);
    const bool fires_once = input.windowing.fires_once();
    if (keyed->reduction && (fires_once || (!bounded && limits_.can_group(input.windowing)))) {
      using enum Combining::Windows;
      const Combining combining{*keyed->reduction, input.windowing,
                                bounded      ? inside
                                : fires_once ? of_buckets
                                             : of_keys};
      const CollectionId packets = add_collection<Packet>(bounded, bounded ? holding_back() : input.windowing);
      add_par_do({.inputs = node.inputs, .outputs = {packets}, .make = always(precombine(input.type, combining))},
                 "Precombine");
      return add({.inputs = {group(packets)}, .outputs = node.outputs, .make = always(merge_and_extract(combining))},
                 "Merge");
    }
    if (bounded) return gather(node, {.by = Routing::By::bucket, .read_keys = keyed->read_keys});
    const auto host = [keyed](std::shared_ptr<const Excerpt> excerpt, Bundle& bundle) {
      return keep_state_in_runner(std::move(excerpt), keyed, bundle);
    };
    add_host(excerpt_of({&node}), {pack_inputs(node, {.by = Routing::By::key, .read_keys = keyed->read_keys})}, host,
             Kind::stateful);
  }

  // Side inputs.

  void lower_with_side_inputs(const TransformNode& node) {
    const auto views = sharing_of<detail::ViewSharing>(node);
    const auto obstacle = graph_.is_bounded() ? std::nullopt : limits_.why_no_side_input(is_bounded(node.side_inputs));
    const bool can_copy = is_bounded(node.side_inputs) && (views || shares_as(node, Sharing::Kind::with_copies));
    if (can_copy && (!views || obstacle)) {
      const std::shared_ptr<Excerpt> excerpt = excerpt_of(with_upstream(node));
      // The main input may be among what the side inputs are made from.
      excerpt->transforms.back().inputs = excerpt->inputs = {add_collection(collection(node.inputs[0]))};
      return add_host(excerpt, node.inputs, host_with_copies);
    }
    if (!views) refuse(node, "it needs one process for its side inputs, so it cannot run on a distributed runner");
    if (obstacle) refuse(node, *obstacle);

    std::vector<CollectionNode> sides;
    Part part{.inputs = node.inputs, .outputs = node.outputs};
    for (const CollectionId id : node.side_inputs) {
      const CollectionNode side = sides.emplace_back(collection(id));
      const WindowFn::Kind windows = side.windowing.window_fn.kind();
      if (!side.bounded && (windows == WindowFn::Kind::calendar || windows == WindowFn::Kind::custom)) {
        refuse(node, "a runner cannot tell when an endless side input in " + to_string(side.windowing.window_fn) +
                         " is ready");
      }
      part.side_inputs.push_back(
          add_collection<Bytes>(side.bounded, side.bounded ? WindowingStrategy() : side.windowing));
      add({.inputs = {id}, .outputs = {part.side_inputs.back()}, .make = always(pack_side_input(side))},
          "Side" + std::to_string(sides.size()));
    }
    part.make = [name = node.name, views, sides](Bundle& bundle) { return run_with_views(name, views, sides, bundle); };
    add_par_do(std::move(part), "Run");
  }

  /// All that its side inputs are made by, and then the transform.
  Nodes with_upstream(const TransformNode& node) {
    std::set<const TransformNode*> found{&node};
    for (std::vector<CollectionId> left = node.side_inputs; !left.empty();) {
      const CollectionId id = left.back();
      left.pop_back();
      for (const TransformNode* producer : producers_[id]) {
        if (!found.insert(producer).second) continue;
        for (const auto* ids : {&producer->inputs, &producer->side_inputs})
          left.insert(left.end(), ids->begin(), ids->end());
      }
    }
    // They lie in one array, in order.
    return {found.begin(), found.end()};
  }

  // Sources.

  /// Only a splittable DoFn can tell a runner its watermark, so all from a source to an event time becomes one.
  void find_event_time(const TransformNode& timed) {
    if (!timed.implementation->event_time || is_bounded(timed.inputs)) return;
    Nodes chain;
    const TransformNode* at = &timed;
    for (; at->implementation->make_operator && at->inputs.size() == 1 && producers_[at->inputs[0]].size() == 1;
         at = producers_[at->inputs[0]][0]) {
      chain.push_back(at);
    }
    const auto source = sharing_of<SourceSharing>(*at);
    if (!source || source->splits_are_finite) {
      refuse(timed,
             "on a distributed runner only an endless source has a watermark to set, and " + at->name +
                 " stands between; set event time first, with nothing but Map, Filter, FlatMap or ParDo before it");
    }
    absorbed_.insert(chain.begin(), chain.end());
    chains_[at].insert(chain.begin(), chain.end());
  }

  /// Finite splits come out of one bundle, once all are there. Unlike a grouping, a side input leaves the watermark at
  /// the impulse's timestamp until then.
  void bring_together(CollectionId splits, CollectionId to) {
    const CollectionId side = add_collection<Bytes>(true);
    add({.inputs = {splits}, .outputs = {side}, .make = always(pack_side_input(collection(splits)))}, "Collect");
    add({.inputs = {add_impulse()}, .side_inputs = {side}, .outputs = {to}, .make = release_splits}, "Release");
  }

  void lower_source(const TransformNode& node, const std::shared_ptr<const SourceSharing>& source) {
    const CollectionNode input = collection(node.inputs[0]);
    const CollectionId splits = add_collection<Bytes>(input.bounded, input.windowing);
    const bool is_one_bundle = !source->splits_are_finite && limits_.takes_watermark_from_one_bundle();
    add_par_do({.inputs = node.inputs,
                .outputs = {splits},
                .make = always(make_splits(source->source, input.type, is_one_bundle ? 1 : limits_.workers()))},
               "Split");
    const CollectionId spread = add_collection(collection(splits));
    if (is_one_bundle && input.bounded) {
      bring_together(splits, spread);
    } else {
      reshuffle(splits, spread);
    }

    std::set<const TransformNode*> inside = chains_[&node];
    inside.insert(&node);
    auto reading = std::make_shared<Reading>(Reading{source, input.type, {out_.collections, {}, {spread}}});
    reading->splits_dynamically = !limits_.repeats_split_bundles();
    std::vector<CollectionId>& outputs = reading->excerpt.outputs;
    const auto is_outside = [&](const TransformNode* consumer) { return !inside.contains(consumer); };
    for (const TransformNode* link : inside) {
      reading->excerpt.transforms.push_back(*link);
      for (const CollectionId id : link->outputs) {
        if (!consumers_[id].empty() && std::ranges::none_of(consumers_[id], is_outside)) continue;
        if (collection(id).has_event_time) reading->timed_outputs.push_back(outputs.size());
        outputs.push_back(id);
      }
      if (link->dead_letters && std::ranges::count(outputs, *link->dead_letters) == 0)
        outputs.push_back(*link->dead_letters);
    }
    if (is_one_bundle && !input.bounded && !reading->timed_outputs.empty()) {
      refuse(node,
             "Prism cannot keep the watermark of endless reads that begin at different times, and would drop records");
    }
    reading->excerpt.transforms[0].inputs = {spread};
    add({.kind = Kind::splittable,
         .inputs = {spread},
         .outputs = outputs_for(reading->excerpt, is_bounded(node.outputs)),
         .reading = reading},
        "Read");
  }

  const Graph& graph_;
  RunnerLimits limits_;
  Lowered out_;
  /// The transforms that run, and the one in hand.
  const std::vector<TransformNode> nodes_;
  const TransformNode* node_ = nullptr;
  std::map<CollectionId, Nodes> producers_;
  std::map<CollectionId, Nodes> consumers_;
  /// The shares of each dead-letter output.
  std::map<CollectionId, std::vector<CollectionId>> dead_letters_;
  /// What runs inside each endless source, and all of those.
  std::map<const TransformNode*, std::set<const TransformNode*>> chains_;
  std::set<const TransformNode*> absorbed_;
};

}  // namespace

Lowered lower(const Graph& graph, const PipelineOptions& options) { return Lowering(graph, options).run(); }

}  // namespace millrace::portable
