#pragma once

#include <millrace/engine/state/entries.hpp>
#include <millrace/windowing/pane_machine.hpp>

#include <vector>

namespace millrace {

/// The keys of one key group, each with its windows in the order of their starts, then ends. A window is a node with a
/// small dense id, by which the user finds its payload in arrays of its own.
///
/// A key's windows form a splay tree. The one used last is at the root and its neighbours are close by, so input that
/// is roughly in time order takes constant time, and any other order logarithmic time, amortised.
class WindowForest {
 public:
  /// The id of a node that is in no tree and whose window holds no time.
  static constexpr uint32_t kNone = 0;

  struct Node : WindowRecord {
    /// For the user; they start as zeros.
    uint8_t rank = 0;
    bool marked = false;
    bool in_use = false;
    uint32_t key = 0;
    /// For the user while the node is not linked.
    uint32_t left = kNone;
    uint32_t right = kNone;
  };
  struct Neighbours {
    uint32_t at_or_before = kNone;
    uint32_t after = kNone;
  };

  WindowForest();

  const KeyIndex& keys() const { return keys_; }
  /// As KeyIndex::insert(). It also touches these keys, and starts to load their roots.
  void insert_keys(KeySpan keys, Selection rows, uint32_t* ids);
  /// The key must have no nodes left.
  void erase_key(uint32_t key) {
    changed_.forget(key, keys_.key(key));
    keys_.erase(key);
  }
  /// Erases all keys and nodes.
  void clear();

  Node& operator[](uint32_t id) { return nodes_[id]; }
  const Node& operator[](uint32_t id) const { return nodes_[id]; }
  /// Nodes in use; and a number above all their ids.
  size_t size() const { return nodes_.size() - 1 - free_ids_.size(); }
  size_t id_limit() const { return nodes_.size(); }
  /// Whether most of its memory lies unused.
  bool is_sparse() const;

  /// Makes a node that is not linked yet; references to other nodes do not survive that.
  uint32_t allocate(uint32_t key, Window window);
  void release(uint32_t id);
  /// Puts a node into its key's tree, which must not have an equal window. A linked node's window may only change in
  /// ways that keep the order.
  void link(uint32_t id);
  void unlink(uint32_t id);

  /// The node of `key` that was used last.
  uint32_t root(uint32_t key) const { return roots_[key]; }
  uint32_t find(uint32_t key, Window window);
  uint32_t first(uint32_t key);
  /// Makes first() quick for these keys, and for the nodes that follow if they came in order. It overwrites the list.
  void raise_firsts(std::span<uint32_t> keys);
  Neighbours neighbours(uint32_t key, Window window);

  /// Notes that something of the key has changed, and must be saved.
  void touch(uint32_t key) { changed_.mark(key); }
  /// As ChangedKeys::save().
  void save(EntryWriter& out, FunctionRef<void(uint32_t key, Encoder&)> write);
  /// Adds a key that is being loaded.
  uint32_t load_key(const Key& key, uint32_t hash);
  /// Visits the nodes of a key's tree in order, apart from those that have been released.
  void for_each_node(uint32_t key, FunctionRef<void(uint32_t)> visit);
  /// A node without its links: the window, then a byte each for flags, rank and mark. decode_node() allocates it.
  void encode_node(uint32_t id, Encoder& out) const;
  uint32_t decode_node(uint32_t key, Decoder& in);

 private:
  /// Rearranges the tree under `top` so that `window`, or else a neighbour of it, is at the top.
  void splay(uint32_t& top, Window window);

  KeyIndex keys_;
  ChangedKeys changed_;
  std::vector<uint32_t> path_;
  LargeVector<uint32_t> roots_;
  LargeVector<Node> nodes_;
  LargeVector<uint32_t> free_ids_;
};

}  // namespace millrace
