#include <millrace/engine/state/entries.hpp>

#include <array>
#include <map>

namespace millrace {

namespace {

// A segment is records, then the header, then the header's size in four bytes.
enum Record : uint8_t { kScope, kDrop, kPut, kErase };
constexpr size_t kTrailerSize = 4;

struct Parts {
  std::string_view records;
  std::string_view header;
};

Parts parts_of(const Encoder& segment) {
  Decoder in(segment.view());
  const std::string_view body = in.raw(segment.size() - std::min(segment.size(), kTrailerSize));
  const size_t header_size = in.big_endian32();
  if (header_size > body.size()) Decoder::fail("a segment's header is larger than the segment");
  return {body.substr(0, body.size() - header_size), body.substr(body.size() - header_size)};
}

/// Walks segments from the newest back, and passes on what no later one has overruled.
class Overruling {
 public:
  struct Visitor {
    FunctionRef<void(std::string_view scope, const Key&, uint32_t hash, std::string_view value)> put;
    FunctionRef<void(std::string_view scope, const Key&)> erase;
    FunctionRef<void(std::string_view scope)> drop;
  };

  /// Nothing is older than the last segment, so its keys need not be remembered, unless for its own erasures.
  void walk(std::string_view records, bool is_whole, const Visitor& visit) {
    bool removes = false;
    each_record(
        records,
        [&](Record record, std::string_view scope, Scope* known, const Key& key, std::string_view value) {
          removes |= record != kPut;
          if (record != kPut || (known != nullptr && known->dropped)) return;
          const uint32_t hash = key.hash();
          const bool overruled =
              is_whole ? known != nullptr && known->keys.find(key, hash) : !remember(*known, key, hash);
          if (!overruled) visit.put(scope, key, hash, value);
        },
        !is_whole);
    if (!removes || is_whole) return;
    each_record(
        records,
        [&](Record record, std::string_view scope, Scope* known, const Key& key, std::string_view /*value*/) {
          if (record == kPut || known->dropped) return;
          if (record == kErase && remember(*known, key, key.hash())) visit.erase(scope, key);
          if (record != kDrop) return;
          *known = {.dropped = true};
          visit.drop(scope);
        },
        true);
  }

 private:
  struct Scope {
    KeyIndex keys;
    bool dropped = false;
  };

  static bool remember(Scope& scope, const Key& key, uint32_t hash) {
    const size_t before = scope.keys.size();
    scope.keys.insert(key, hash);
    return scope.keys.size() > before;
  }

  template <class Visit>
  void each_record(std::string_view records, const Visit& visit, bool adds_scopes) {
    const auto look_up = [&](std::string_view scope) -> Scope* {
      if (const auto found = scopes_.find(scope); found != scopes_.end()) return &found->second;
      return adds_scopes ? &scopes_[std::string(scope)] : nullptr;
    };
    std::string_view scope;
    Scope* known = look_up(scope);
    for (Decoder in(records); in.remaining() > 0;) {
      const auto record = static_cast<Record>(in.byte());
      if (record == kScope) {
        known = look_up(scope = in.sized());
        continue;
      }
      if (record > kErase) Decoder::fail("a segment has a record of an unknown kind");
      const Key key = Key::of(record == kDrop ? std::string_view() : in.sized());
      visit(record, scope, known, key, record == kPut ? in.sized() : std::string_view());
    }
  }

  std::map<std::string, Scope, std::less<>> scopes_;
};

void walk_chain(std::span<const SegmentPtr> chain, const Encoder& newest, bool starts_chain,
                const Overruling::Visitor& visit) {
  Overruling overruling;
  for (size_t i = chain.size(); i-- > 0;) {
    const std::shared_ptr<const Encoder> older = i + 1 < chain.size() ? chain[i]->read() : nullptr;
    overruling.walk(parts_of(older ? *older : newest).records, starts_chain && i == 0, visit);
  }
}

}  // namespace

void write_window(const Window& window, Encoder& out) {
  out.varint(window.start.millis());
  out.varint(window.end.millis());
}

Window read_window(Decoder& in) {
  const auto read_time = [&] { return Timestamp::from_millis(static_cast<int64_t>(in.varint())); };
  return Window{read_time(), read_time()};
}

void EntryWriter::enter_scope(std::string_view scope) {
  bytes_.byte(kScope);
  bytes_.sized(scope);
}

void EntryWriter::enter_scope(const Window& window) {
  Encoder scope;
  write_window(window, scope);
  enter_scope(scope.view());
}

void EntryWriter::drop_scope() {
  has_dropped_ = true;
  if (!whole_) bytes_.byte(kDrop);
}

void EntryWriter::erase(std::string_view key) {
  ++replaced_;
  if (whole_) return;
  bytes_.byte(kErase);
  bytes_.sized(key);
}

size_t EntryWriter::begin_value(std::string_view key) {
  ++puts_;
  bytes_.byte(kPut);
  bytes_.sized(key);
  bytes_.byte(0);
  return bytes_.size();
}

void EntryWriter::end_value(size_t start) {
  // One byte was left for the size, which is a varint.
  size_t size = bytes_.size() - start;
  const size_t more = (std::bit_width(size | 1) - 1) / 7;
  char* value = bytes_.extend(more) - size;
  if (more > 0) std::memmove(value + more, value, size);
  char* at = value - 1;
  for (; size >= 0x80; size >>= 7) *at++ = static_cast<char>(size | 0x80);
  *at = static_cast<char>(size);
}

SegmentPtr EntryWriter::finish() {
  bytes_.raw(header_.view());
  bytes_.big_endian32(static_cast<uint32_t>(header_.size()));
  return std::make_shared<const Segment>(std::move(bytes_));
}

EntryReader::EntryReader(std::span<const SegmentPtr> chain, HashRange hashes)
    : chain_(chain), newest_(chain.back()->read()), header_(parts_of(*newest_).header), hashes_(hashes) {}

EntryReader EntryReader::unfiltered() const {
  EntryReader all = *this;
  all.hashes_ = {};
  return all;
}

bool EntryReader::wants(uint32_t hash) const {
  has_skipped_ |= !hashes_.contains(hash);
  return hashes_.contains(hash);
}

void EntryReader::for_each(FunctionRef<void(std::string_view, const Key&, uint32_t, Decoder&)> visit) const {
  const auto put = [&](std::string_view scope, const Key& key, uint32_t hash, std::string_view bytes) {
    if (!wants(hash)) return;
    Decoder value(bytes);
    visit(scope, key, hash, value);
    if (value.remaining() != 0) Decoder::fail("saved state is longer than what reads it expects");
  };
  const auto ignore = [](auto&&...) {};
  walk_chain(chain_, *newest_, true, {put, ignore, ignore});
}

SegmentPtr merge_segments(std::span<const SegmentPtr> segments, bool starts_chain) {
  const EntryReader in(segments);
  EntryWriter out(starts_chain);
  out.header().raw(in.header_);
  std::string current;
  const auto in_scope = [&](std::string_view scope) -> EntryWriter& {
    if (scope != current) out.enter_scope(current = scope);
    return out;
  };
  const auto put = [&](std::string_view scope, const Key& key, uint32_t /*hash*/, std::string_view value) {
    in_scope(scope).put(key.bytes(), [&](Encoder& bytes) { bytes.raw(value); });
  };
  const auto erase = [&](std::string_view scope, const Key& key) { in_scope(scope).erase(key.bytes()); };
  const auto drop = [&](std::string_view scope) { in_scope(scope).drop_scope(); };
  walk_chain(segments, *in.newest_, starts_chain, {put, erase, drop});
  return out.finish();
}

void ChangedKeys::mark(const uint32_t* ids, size_t count, size_t id_limit) {
  cover(id_limit);
  Bits* bits = bits_.data();
  for (size_t i = 0; i < count; ++i) bits[ids[i] / 64].changed |= bit(ids[i]);
}

void ChangedKeys::forget(uint32_t id, const Key& key) {
  cover(id);
  Bits& bits = bits_[id / 64];
  if ((bits.saved & bit(id)) != 0) erased_.sized(key.bytes());
  bits.changed &= ~bit(id);
  bits.saved &= ~bit(id);
}

void ChangedKeys::save(EntryWriter& out, const KeyIndex& keys, FunctionRef<void(uint32_t, Encoder&)> write,
                       FunctionRef<void(uint32_t)> prefetch) {
  const Encoder erased = std::move(erased_);
  for (Decoder in(erased.view()); in.remaining() > 0;) out.erase(in.sized());
  std::vector<uint32_t> ids;
  for (size_t word = 0; word < bits_.size(); ++word) {
    Bits& bits = bits_[word];
    if (bits.changed != 0) out.replaced_ += std::popcount(bits.saved & bits.changed);
    bits.saved |= bits.changed;
    for (uint64_t left = out.is_whole() ? bits.saved : bits.changed; left != 0; left &= left - 1) {
      ids.push_back(static_cast<uint32_t>((64 * word) + std::countr_zero(left)));
    }
    bits.changed = 0;
  }
  constexpr size_t kPrefetchDistance = 8;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kPrefetchDistance < ids.size()) {
      __builtin_prefetch(&keys.key(ids[i + kPrefetchDistance]));
      prefetch(ids[i + kPrefetchDistance]);
    }
    out.put(keys.key(ids[i]).bytes(), [&](Encoder& value) { write(ids[i], value); });
  }
}

}  // namespace millrace
