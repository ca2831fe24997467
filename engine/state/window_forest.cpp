#include <millrace/engine/state/window_forest.hpp>

#include <utility>

namespace millrace {

namespace {

bool precedes(Window a, Window b) { return a.start != b.start ? a.start < b.start : a.end < b.end; }

constexpr Window kBeforeAll{Timestamp::min(), Timestamp::min()};

}  // namespace

WindowForest::WindowForest() : nodes_(1) { nodes_[kNone].window = kBeforeAll; }

void WindowForest::insert_keys(KeySpan keys, Selection rows, uint32_t* ids) {
  keys_.insert(keys, rows, ids);
  roots_.resize(keys_.id_limit(), kNone);
  changed_.mark(ids, rows.size, keys_.id_limit());
  constexpr size_t kNodesInCache = 256;
  if (nodes_.size() <= kNodesInCache) return;
  for (size_t i = 0; i < rows.size; ++i) __builtin_prefetch(&nodes_[roots_[ids[i]]], 1);
}

void WindowForest::clear() {
  for (uint32_t key = 0; key < keys_.id_limit(); ++key) {
    if (keys_.contains(key)) changed_.forget(key, keys_.key(key));
  }
  WindowForest empty;
  empty.changed_ = std::move(changed_);
  *this = std::move(empty);
}

bool WindowForest::is_sparse() const {
  constexpr size_t kNegligible = 256;
  return id_limit() > (4 * size()) + kNegligible;
}

uint32_t WindowForest::allocate(uint32_t key, Window window) {
  auto id = static_cast<uint32_t>(nodes_.size());
  if (!free_ids_.empty()) {
    id = free_ids_.back();
    free_ids_.pop_back();
  } else if (id < UINT32_MAX - 1) {
    // Pages cost nothing until they are touched, so a large array grows in long strides and is seldom copied.
    constexpr size_t kLarge = 16384;
    if (id == nodes_.capacity() && id >= kLarge) nodes_.reserve(8 * size_t{id});
    nodes_.emplace_back();
  } else {
    throw Error("one key group has more than four billion windows");
  }
  Node& node = nodes_[id] = Node();
  node.window = window;
  node.in_use = true;
  node.key = key;
  return id;
}

void WindowForest::release(uint32_t id) {
  nodes_[id].in_use = nodes_[id].marked = false;
  free_ids_.push_back(id);
}

void WindowForest::splay(uint32_t& top, Window window) {
  if (top == kNone) return;
  // What lies before and after `window` is hung on two trees on the way down, and those on the node where it ends.
  uint32_t before = kNone;
  uint32_t after = kNone;
  uint32_t* before_hook = &before;
  uint32_t* after_hook = &after;
  uint32_t at = top;
  while (nodes_[at].window != window) {
    const bool leftwards = precedes(window, nodes_[at].window);
    uint32_t Node::* const onward = leftwards ? &Node::left : &Node::right;
    uint32_t Node::* const back = leftwards ? &Node::right : &Node::left;
    const uint32_t child = nodes_[at].*onward;
    if (child == kNone) break;
    if (leftwards ? precedes(window, nodes_[child].window) : precedes(nodes_[child].window, window)) {
      nodes_[at].*onward = std::exchange(nodes_[child].*back, at);
      at = child;
      if (nodes_[at].*onward == kNone) break;
    }
    uint32_t*& hook = leftwards ? after_hook : before_hook;
    *hook = at;
    hook = &(nodes_[at].*onward);
    at = *hook;
  }
  *before_hook = nodes_[at].left;
  *after_hook = nodes_[at].right;
  nodes_[at].left = before;
  nodes_[at].right = after;
  top = at;
}

void WindowForest::link(uint32_t id) {
  Node& node = nodes_[id];
  uint32_t& root = roots_[node.key];
  splay(root, node.window);
  if (root == kNone) {
    node.left = node.right = kNone;
  } else if (precedes(node.window, nodes_[root].window)) {
    node.left = std::exchange(nodes_[root].left, kNone);
    node.right = root;
  } else {
    node.right = std::exchange(nodes_[root].right, kNone);
    node.left = root;
  }
  root = id;
}

void WindowForest::unlink(uint32_t id) {
  Node& node = nodes_[id];
  uint32_t& root = roots_[node.key];
  if (root != id) splay(root, node.window);
  if (node.left == kNone) {
    root = node.right;
  } else {
    splay(node.left, node.window);
    root = node.left;
    nodes_[root].right = node.right;
  }
}

uint32_t WindowForest::find(uint32_t key, Window window) {
  splay(roots_[key], window);
  return nodes_[roots_[key]].window == window ? roots_[key] : kNone;
}

uint32_t WindowForest::first(uint32_t key) {
  if (nodes_[roots_[key]].left != kNone) splay(roots_[key], kBeforeAll);
  return roots_[key];
}

// The trees take turns at rotating, so that their cache misses overlap.
void WindowForest::raise_firsts(std::span<uint32_t> keys) {
  for (size_t unfinished = 0; !keys.empty(); keys = keys.first(std::exchange(unfinished, 0))) {
    for (const uint32_t key : keys) {
      const uint32_t root = roots_[key];
      const uint32_t left = nodes_[root].left;
      if (left == kNone) continue;
      nodes_[root].left = std::exchange(nodes_[left].right, root);
      roots_[key] = left;
      keys[unfinished++] = key;
    }
  }
}

WindowForest::Neighbours WindowForest::neighbours(uint32_t key, Window window) {
  splay(roots_[key], window);
  const uint32_t root = roots_[key];
  Node& node = nodes_[root];
  if (precedes(window, node.window)) {
    splay(node.left, window);
    return {node.left, root};
  }
  splay(node.right, window);
  return {root, node.right};
}

void WindowForest::save(EntryWriter& out, FunctionRef<void(uint32_t, Encoder&)> write) {
  changed_.save(out, keys_, write, [&](uint32_t key) { __builtin_prefetch(&nodes_[roots_[key]]); });
}

uint32_t WindowForest::load_key(const Key& key, uint32_t hash) {
  const uint32_t id = keys_.insert(key, hash);
  roots_.resize(keys_.id_limit(), kNone);
  changed_.mark_restored(id);
  return id;
}

void WindowForest::for_each_node(uint32_t key, FunctionRef<void(uint32_t)> visit) {
  path_.clear();
  for (uint32_t at = roots_[key]; at != kNone || !path_.empty(); at = nodes_[at].right) {
    for (; at != kNone; at = nodes_[at].left) path_.push_back(at);
    at = path_.back();
    path_.pop_back();
    if (nodes_[at].in_use) visit(at);
  }
}

void WindowForest::encode_node(uint32_t id, Encoder& out) const {
  const Node& node = nodes_[id];
  write_window(node.window, out);
  out.byte(node.flags);
  out.byte(node.rank);
  out.byte(node.marked ? 1 : 0);
}

uint32_t WindowForest::decode_node(uint32_t key, Decoder& in) {
  const uint32_t id = allocate(key, read_window(in));
  nodes_[id].flags = in.byte();
  nodes_[id].rank = in.byte();
  nodes_[id].marked = in.byte() != 0;
  return id;
}

}  // namespace millrace
