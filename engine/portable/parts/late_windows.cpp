#include <millrace/engine/portable/parts/late_windows.hpp>
#include <millrace/engine/runtime/window_use.hpp>
#include <millrace/engine/transforms/flatten.hpp>

#include <algorithm>

namespace millrace::portable {

std::vector<TransformNode> assign_windows_late(std::vector<TransformNode> transforms,
                                               std::vector<CollectionNode>& collections) {
  const auto window_into = std::make_shared<const Implementation>(detail::pass_through(WindowUse::replaces));
  std::map<CollectionId, WindowingStrategy> put_off;
  const auto is_put_off = [&](CollectionId id) { return put_off.contains(id); };
  std::vector<TransformNode> all;
  for (TransformNode& node : transforms) {
    size_t added = 0;
    const auto assign = [&](CollectionId& input) {
      if (!is_put_off(input)) return;
      CollectionNode windowed = collections[input];
      windowed.id = static_cast<CollectionId>(collections.size());
      windowed.windowing = put_off.at(input);
      all.push_back({.id = node.id,
                     .name = node.name + "#Windows" + std::to_string(++added),
                     .inputs = {input},
                     .outputs = {windowed.id},
                     .implementation = window_into});
      input = collections.emplace_back(std::move(windowed)).id;
    };
    const bool goes_without =
        !node.inputs.empty() && std::ranges::all_of(node.inputs, is_put_off) && leaves_windows_unassigned(node);
    if (!goes_without) std::ranges::for_each(node.inputs, assign);
    std::ranges::for_each(node.side_inputs, assign);
    if (goes_without || node.implementation->windows == WindowUse::replaces) {
      for (const CollectionId id : node.outputs) {
        WindowingStrategy& windowing = collections[id].windowing;
        if (!windowing.window_fn.assigns_one_window()) put_off[id] = std::exchange(windowing, {});
      }
    }
    all.push_back(std::move(node));
  }
  return all;
}

}  // namespace millrace::portable
