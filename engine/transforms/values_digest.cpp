#include <millrace/engine/transforms/values_digest.hpp>

#include <xxhash.h>

namespace millrace::detail {
namespace {

using Clock = std::chrono::system_clock;

/// Set ahead of the program's own statics, which may read the clock too.
[[gnu::init_priority(101)]] const Clock::time_point kProcessBegan = Clock::now();

/// What stands for values that are not told apart.
enum Placeholder : uint8_t { kNull, kCurrentTime, kUnencodable };

uint64_t hash_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t chain(uint64_t before, uint64_t next) {
  std::array<uint8_t, sizeof next> bytes{};
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(std::exchange(next, next >> 8));
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), before);
}

class Digester {
 public:
  Digester(const HeldValues& values, Clock::time_point made) : values_(values), made_(made) {}

  uint64_t of_row(size_t row) {
    const void* const slot = values_.column->slots(row);
    try {
      if (values_.layout != nullptr) return of_slot(values_.layout(), slot);
      scratch_.clear();
      values_.type->encode({slot, 1}, 0, scratch_);
      return hash_of(scratch_.view());
    } catch (const std::exception&) {
      // The job may never need to encode it.
      return kUnencodable;
    }
  }

 private:
  uint64_t of_slot(const Layout& layout, const void* slot) {
    const void* const content = layout.view(slot);
    if (content == nullptr) return kNull;
    switch (layout.type.kind) {
      case Kind::row:
        return of_members(layout, content);
      case Kind::array:
      case Kind::map:
        return of_items(layout, content);
      case Kind::string:
      case Kind::bytes:
        return hash_of(layout.load_bytes(content, scratch_));
      case Kind::boolean:
        return chain(0, Layout::load<bool>(content) ? 1 : 0);
      case Kind::float32:
        return chain(0, Layout::load<uint32_t>(content));
      case Kind::float64:
        return chain(0, Layout::load<uint64_t>(content));
      case Kind::decimal:
        scratch_.clear();
        Coder<Decimal>::encode(layout.load_decimal(content), scratch_);
        return hash_of(scratch_.view());
      default:
        return of_count(layout, layout.load_count(content));
    }
  }

  uint64_t of_members(const Layout& layout, const void* base) {
    uint64_t digest = 0;
    for (const Layout::Member& member : layout.members)
      digest = chain(digest, of_slot(member.layout, member.slot(base)));
    return digest;
  }

  uint64_t of_items(const Layout& layout, const void* content) {
    const bool is_ordered = layout.type.kind == Kind::array && !values_.has_unordered_sets;
    uint64_t digest = 0;
    for_each_item(layout, content, [&](const void* item) {
      digest = is_ordered ? chain(digest, of_members(layout, item)) : digest + of_members(layout, item);
    });
    return chain(0, digest);
  }

  uint64_t of_count(const Layout& layout, int64_t count) const {
    using std::chrono::nanoseconds;
    const auto ticks = [&](Clock::time_point time) { return time.time_since_epoch() / nanoseconds(layout.tick); };
    const bool is_time = layout.type.kind == Kind::timestamp && nanoseconds(layout.tick) <= std::chrono::seconds(1);
    if (is_time && count >= ticks(kProcessBegan) && count <= ticks(made_)) return kCurrentTime;
    return chain(0, static_cast<uint64_t>(count));
  }

  const HeldValues& values_;
  const Clock::time_point made_;
  Encoder scratch_;
};

}  // namespace

ValuesDigest digest_values(const HeldValues& values, Clock::time_point made) {
  Digester digester(values, made);
  ValuesDigest digest;
  for (size_t row = 0; row < values.size; ++row) {
    const uint64_t own = digester.of_row(row);
    digest.in_any_order += own;
    digest.in_order = chain(digest.in_order, own);
  }
  return digest;
}

}  // namespace millrace::detail
