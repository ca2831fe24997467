#include <millrace/engine/sql/join/row_store.hpp>

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kSmallestSlab = 512;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLargestBody = size_t{1} << 31;
constexpr size_t kRowsAtOnce = 256;
constexpr size_t kWriteAhead = 1024;
/// Stores with fewer keys are taken to be in the cache, unless there is one, which then takes turns with many others.
constexpr size_t kCachedKeys = 16384;

constexpr size_t footprint(size_t body_size) {
  return sizeof(StoredRow) + ((body_size + alignof(StoredRow) - 1) & ~(alignof(StoredRow) - 1));
}

}  // namespace

class RowStore::Bodies : public boost::unordered_flat_map<std::string_view, StoredRow*, std::hash<std::string_view>> {};

RowStore::RowStore(bool finds_bodies) : bodies_(finds_bodies ? std::make_unique<Bodies>() : nullptr) {}
RowStore::RowStore(RowStore&&) noexcept = default;
RowStore& RowStore::operator=(RowStore&&) noexcept = default;
RowStore::~RowStore() = default;

template <class Visit>
void RowStore::for_each_live(const Page& page, const Visit& visit) const {
  for (uint64_t place = page.place, end = place + page.bytes; place < end && page.live_bytes > 0;) {
    StoredRow& row = *at(place);
    place += footprint(row.size);
    if (row.copies > 0) visit(row);
  }
}

StoredRow& RowStore::append(std::string_view body, Timestamp deadline) {
  const size_t bytes = footprint(body.size());
  if (open_ == nullptr || bytes > room_ || open_->bytes >= kPageBytes) [[unlikely]]
    open_page(bytes);
  Page& last = *open_;
  StoredRow& row = *::new (starts_.back() + static_cast<uint32_t>(end_place_))
                       StoredRow{0, deadline, static_cast<uint32_t>(body.size()), end_page() - 1, 0, 1};
  std::memcpy(reinterpret_cast<char*>(&row + 1), body.data(), body.size());
  __builtin_prefetch(reinterpret_cast<char*>(&row) + std::min(room_, kWriteAhead), 1);
  end_place_ += bytes;
  room_ -= bytes;
  last.bytes += bytes;
  last.live_bytes += bytes;
  ++last.rows;
  last.earliest = std::min(last.earliest, deadline);
  last.latest = std::max(last.latest, deadline);
  ++held_rows_;
  held_bytes_ += bytes;
  live_bytes_ += bytes;
  if (!last.has_changed) touch(row);
  if (bodies_) bodies_->emplace(row.body(), &row);
  return row;
}

void RowStore::open_page(size_t row_bytes) {
  if (row_bytes > kLargestBody) throw Error("a row of a join is larger than 2 GiB");
  close_page();
  if (row_bytes > room_) {
    const size_t share = std::bit_floor(std::max(held_bytes_ / 8, kSmallestSlab));
    // Anything from half a huge page on would get a whole one.
    const size_t usual = share >= kHugePage / 2 ? kHugePage : share;
    const size_t size = std::max(row_bytes + kPadding, usual);
    end_place_ = (first_slab_ + slabs_.size()) << 32;
    slabs_.push_back(spare_slab_.size() >= size ? std::exchange(spare_slab_, {}) : LargeVector<char>(size));
    starts_.push_back(slabs_.back().data());
    room_ = slabs_.back().size() - kPadding;
  }
  open_ = &pages_.emplace_back(Page{.name = next_name_++, .place = end_place_});
}

void RowStore::close_page() {
  if (open_ != nullptr && open_->earliest < kEndOfInput) due_.emplace(open_->earliest, end_page() - 1);
  open_ = nullptr;
}

StoredRow* RowStore::find(std::string_view body) const {
  if (!bodies_) return nullptr;
  const auto found = bodies_->find(body);
  return found == bodies_->end() ? nullptr : found->second;
}

void RowStore::touch_page(uint32_t number) {
  if (!std::exchange(page(number).has_changed, true) && is_saved_) changed_.push_back(number);
}

void RowStore::remove(StoredRow& row) {
  row.copies = 0;
  page(row.page).live_bytes -= footprint(row.size);
  live_bytes_ -= footprint(row.size);
  touch(row);
  if (bodies_) bodies_->erase(row.body());
}

void RowStore::tidy() {
  if (held_bytes_ == live_bytes_) return;
  while (!pages_.empty() && pages_.front().live_bytes == 0) drop_first_page();
  if (held_bytes_ > (2 * live_bytes_) + kPageBytes && emptied_pages_ == 0) compact();
  // Keys stay in the index when their rows have gone.
  if (index_.size() > 2 * held_rows_) clear_index();
}

void RowStore::drop_first_page() {
  const Page& first = pages_.front();
  if (first.is_saved) erased_.push_back(first.name);
  if (&first == open_) open_ = nullptr;
  held_rows_ -= first.rows;
  held_bytes_ -= first.bytes;
  first_place_ = first.place + first.bytes;
  pages_.pop_front();
  ++first_page_;
  emptied_pages_ -= std::min<size_t>(emptied_pages_, 1);
  const uint64_t needed = pages_.empty() ? first_slab_ + slabs_.size() : pages_.front().place >> 32;
  if (needed == first_slab_) return;
  const auto unneeded = static_cast<ptrdiff_t>(needed - std::exchange(first_slab_, needed));
  spare_slab_ = pages_.empty() ? LargeVector<char>() : std::move(slabs_.front());
  slabs_.erase(slabs_.begin(), slabs_.begin() + unneeded);
  starts_.erase(starts_.begin(), starts_.begin() + unneeded);
  first_place_ = first_slab_ << 32;
  if (slabs_.empty()) room_ = 0;
}

void RowStore::compact() {
  close_page();
  due_ = {};
  clear_index();
  if (bodies_) *bodies_ = {};
  for (size_t left = pages_.size(); left > 0; --left) {
    for_each_live(pages_.front(), [&](const StoredRow& row) {
      StoredRow& moved = append(row.body(), row.deadline);
      moved.matches = row.matches;
      moved.copies = row.copies;
    });
    live_bytes_ -= pages_.front().live_bytes;
    drop_first_page();
  }
}

void RowStore::clear_index() {
  index_ = {};
  newest_ = {};
  linked_place_ = 0;
}

void RowStore::index_by_time(Duration period) {
  period_ = period;
  clear_index();
}

void RowStore::add_timed_key(std::string_view key, Timestamp deadline, KeyColumn& keys) const {
  const auto number = static_cast<uint32_t>((deadline - Timestamp::min()) / period_.value_or(Duration::max()));
  Encoder& bytes = keys.scratch();
  bytes.clear();
  bytes.raw(key);
  std::memcpy(bytes.extend(sizeof number), &number, sizeof number);
  keys.add(1, [&](size_t /*row*/) { return keys.keep(bytes.view()); });
}

void RowStore::link() {
  if (linked_place_ == end_place_) return;
  std::array<Key, kRowsAtOnce> keys;         // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<uint32_t, kRowsAtOnce> hashes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<uint32_t, kRowsAtOnce> ids;     // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<uint64_t, kRowsAtOnce> places;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  KeyColumn timed_keys;
  size_t count = 0;
  const auto link_gathered = [&] {
    for (size_t i = 0; i < count; ++i) index_.prefetch(hashes[i]);
    index_.insert({keys.data(), hashes.data()}, Selection::all(count), ids.data());
    newest_.resize(index_.id_limit(), 0);
    for (size_t i = 0; i < count; ++i) at(places[i])->next = std::exchange(newest_[ids[i]], places[i]);
    count = 0;
    timed_keys.clear();
  };
  auto first = pages_.end();
  while (first != pages_.begin() && first[-1].place + first[-1].bytes > linked_place_) --first;
  for (; first != pages_.end(); ++first) {
    const uint64_t end = first->place + first->bytes;
    for (uint64_t place = std::max(first->place, linked_place_); place < end && first->live_bytes > 0;) {
      const StoredRow& row = *at(place);
      keys[count] = Key::of(RowBody(row.body()).key);
      if (period_) {
        add_timed_key(RowBody(row.body()).key, row.deadline, timed_keys);
        keys[count] = timed_keys.span().keys[timed_keys.size() - 1];
      }
      hashes[count] = keys[count].hash();
      places[count] = place;
      place += footprint(row.size);
      if (row.copies > 0 && ++count == kRowsAtOnce) link_gathered();
    }
  }
  if (count > 0) link_gathered();
  linked_place_ = end_place_;
}

void RowStore::link_whole() {
  index_.reserve(held_rows_);
  newest_.reserve(held_rows_);
  link();
}

void RowStore::for_each_newest(FunctionRef<void(StoredRow&)> visit) const {
  for (const uint64_t place : newest_) {
    if (StoredRow* const row = at(place); row != nullptr) visit(*row);
  }
}

void RowStore::look_up(std::span<const RowStore> stores, KeySpan keys, Selection rows, StoredRow** found) {
  const auto store_of = [&](uint32_t hash) -> const RowStore& { return stores[share_of(hash, stores.size())]; };
  const bool is_cached = stores.size() > 1 && stores[0].index_.size() * stores.size() < kCachedKeys;
  for (size_t first = 0; first < rows.size; first += kRowsAtOnce) {
    const size_t end = std::min(first + kRowsAtOnce, rows.size);
    for (size_t i = first; i < end && !is_cached; ++i) {
      const uint32_t hash = keys.hashes[rows[i]];
      store_of(hash).index_.prefetch(hash);
    }
    for (size_t i = first; i < end && !is_cached; ++i) {
      const uint32_t hash = keys.hashes[rows[i]];
      const RowStore& store = store_of(hash);
      store.index_.find_if(hash, [&](uint32_t id) {
        __builtin_prefetch(&store.index_.key(id));
        __builtin_prefetch(&store.newest_[id]);
        return true;
      });
    }
    for (size_t i = first; i < end; ++i) {
      const uint32_t hash = keys.hashes[rows[i]];
      found[i] = store_of(hash).newest(keys.keys[rows[i]], hash);
    }
  }
}

Timestamp RowStore::next_deadline() const {
  if (empty()) return Timestamp::max();
  return std::min(
      {due_.empty() ? kEndOfInput : due_.top().first, open_ != nullptr ? open_->earliest : kEndOfInput, kEndOfInput});
}

void RowStore::expire_some(Timestamp watermark, std::vector<const StoredRow*>* removed) {
  if (!due_.empty() && due_.top().first < watermark) {
    const uint32_t number = due_.top().second;
    due_.pop();
    if (number - first_page_ >= pages_.size()) return;
    expire_page(number, watermark, removed);
    if (page(number).earliest < kEndOfInput) due_.emplace(page(number).earliest, number);
  } else if (kEndOfInput < watermark) {
    expire_page(first_page_ + static_cast<uint32_t>(emptied_pages_++), watermark, removed);
  } else {
    expire_page(end_page() - 1, watermark, removed);
  }
}

void RowStore::expire_page(uint32_t number, Timestamp watermark, std::vector<const StoredRow*>* removed) {
  Page& due = page(number);
  due.earliest = Timestamp::max();
  if (due.latest < watermark && removed == nullptr && !bodies_) {
    // Its rows may stay linked for a while, but no row that is in time matches them.
    live_bytes_ -= std::exchange(due.live_bytes, 0);
    if (&due == open_) open_ = nullptr;
    return touch_page(number);
  }
  for_each_live(due, [&](StoredRow& row) {
    if (row.deadline >= watermark) {
      due.earliest = std::min(due.earliest, row.deadline);
      return;
    }
    remove(row);
    if (removed != nullptr) removed->push_back(&row);
  });
}

void RowStore::save(EntryWriter& out) {
  for (const uint64_t name : std::exchange(erased_, {})) out.erase(Key::of_word(name).bytes());
  const bool is_whole = out.is_whole() || !is_saved_;
  size_t expected = is_whole ? live_bytes_ : std::min(live_bytes_, changed_.size() * kPageBytes);
  const auto save_page = [&](Page& changed) {
    changed.has_changed = false;
    const Key key = Key::of_word(changed.name);
    if (std::exchange(changed.is_saved, changed.live_bytes > 0) && changed.live_bytes == 0) out.erase(key.bytes());
    if (changed.live_bytes == 0) return;
    out.put(key.bytes(), [&](Encoder& value) {
      // Room for all pages at once spares the buffer its doublings.
      value.extend(expected);
      value.truncate(value.size() - std::exchange(expected, 0));
      for_each_live(changed, [&](const StoredRow& row) {
        value.varint((kEndOfInput - row.deadline).count());
        value.varint(row.matches);
        value.varint(row.copies);
        value.sized(row.body());
      });
    });
  };
  if (is_whole) {
    std::for_each(pages_.begin(), pages_.end(), save_page);
  } else {
    for (const uint32_t number : changed_) {
      if (number - first_page_ < pages_.size()) save_page(page(number));
    }
  }
  changed_.clear();
  is_saved_ = true;
}

void RowStore::load(const Key& key, Decoder& value, const EntryReader& in) {
  struct Saved {
    Timestamp deadline;
    uint32_t matches;
    uint32_t copies;
    std::string_view body;
  };
  std::vector<Saved> rows;
  size_t bytes = 0;
  while (value.remaining() > 0) {
    const Saved row{kEndOfInput - Duration(static_cast<int64_t>(value.varint())), static_cast<uint32_t>(value.varint()),
                    static_cast<uint32_t>(value.varint()), value.sized()};
    if (!in.wants(Key::of(RowBody(row.body).key).hash())) continue;
    rows.push_back(row);
    bytes += footprint(row.body.size());
  }
  is_saved_ = true;
  if (rows.empty()) return;
  // They were one page, and become one again.
  open_page(bytes);
  Page& loaded = *open_;
  loaded.has_changed = true;
  for (const Saved& saved : rows) {
    StoredRow& row = append(saved.body, saved.deadline);
    row.matches = saved.matches;
    row.copies = saved.copies;
  }
  loaded.name = key.low;
  loaded.has_changed = false;
  loaded.is_saved = true;
  next_name_ = std::max(next_name_, key.low + 1);
  close_page();
}

}  // namespace millrace::sql
