#include <millrace/engine/sql/join/row_store.hpp>

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <set>

namespace {

using mr::Timestamp;
using mr::sql::kEndOfInput;
using mr::sql::RowStore;
using mr::sql::StoredRow;

std::string body_of(const std::string& key, size_t number) {
  mr::Encoder body;
  body.sized(key);
  body.raw("row " + std::to_string(number));
  return std::string(body.view());
}

std::set<std::string> rows_of(RowStore& store, const std::string& text) {
  std::set<std::string> bodies;
  const mr::Key key = mr::Key::of(text);
  store.link();
  for (StoredRow* row = store.newest(key, key.hash()); row != nullptr; row = store.older(*row)) {
    if (row->copies > 0) CHECK(bodies.emplace(row->body()).second);
  }
  return bodies;
}

void expire(RowStore& store, Timestamp watermark, std::vector<const StoredRow*>* removed = nullptr) {
  while (store.next_deadline() < watermark) store.expire_some(watermark, removed);
}

size_t save(RowStore& store, std::vector<mr::SegmentPtr>& chain) {
  mr::EntryWriter out(chain.empty());
  store.save(out);
  return chain.emplace_back(out.finish())->size();
}

RowStore load(const std::vector<mr::SegmentPtr>& chain) {
  RowStore store(true);
  const mr::EntryReader in(chain);
  in.for_each([&](std::string_view /*scope*/, const mr::Key& key, uint32_t /*hash*/, mr::Decoder& value) {
    store.load(key, value, in);
  });
  return store;
}

}  // namespace

TEST_CASE("a row store agrees with a map through removals, expiry and restores") {
  std::mt19937 random(1);
  RowStore store(true);
  std::vector<mr::SegmentPtr> chain;
  std::map<std::string, Timestamp> model;
  const auto key_of = [](size_t number) { return std::string(number % 20, 'k'); };
  for (size_t round = 0, next = 0; round < 150; ++round) {
    const Timestamp now = Timestamp::from_millis(static_cast<int64_t>(round));
    for (size_t left = random() % 200; left > 0; --left, ++next) {
      const Timestamp deadline = random() % 50 == 0 ? kEndOfInput : now + mr::Duration(random() % 12);
      model[std::string(store.append(body_of(key_of(next), next), deadline).body())] = deadline;
      const size_t old = next - (random() % std::min<size_t>(next + 1, 900));
      StoredRow* const found = store.find(body_of(key_of(old), old));
      REQUIRE((found != nullptr) == (model.erase(body_of(key_of(old), old)) == 1));
      if (found != nullptr) store.remove(*found);
    }
    std::vector<const StoredRow*> removed;
    expire(store, now, &removed);
    REQUIRE(removed.size() == std::erase_if(model, [&](const auto& row) { return row.second < now; }));
    store.tidy();
    if (random() % 3 == 0) {
      save(store, chain);
      if (random() % 4 == 0) store = load(chain);
    }
    std::set<std::string> expected;
    for (const auto& [body, deadline] : model) {
      if (mr::sql::RowBody(body).key == key_of(round)) expected.insert(body);
    }
    REQUIRE(rows_of(store, key_of(round)) == expected);
  }
  expire(store, Timestamp::max());
  store.tidy();
  CHECK(store.bytes() == 0);
}

TEST_CASE("saving a hot key costs what has changed") {
  RowStore store(true);
  std::vector<mr::SegmentPtr> chain;
  for (size_t i = 0; i < 20'000; ++i) store.append(body_of("hot", i), kEndOfInput);
  const size_t whole = save(store, chain);
  store.remove(*store.find(body_of("hot", 7000)));
  store.append(body_of("hot", 20'000), kEndOfInput);
  CHECK(save(store, chain) < whole / 50);
  RowStore restored = load(chain);
  CHECK(rows_of(restored, "hot") == rows_of(store, "hot"));
  CHECK(save(restored, chain) < 16);
}

TEST_CASE("a few rows that stay do not keep the memory of the others") {
  RowStore store;
  for (int64_t i = 0; i < 50'000; ++i) {
    store.append(body_of(std::to_string(i), 0), i % 50 == 0 ? kEndOfInput : Timestamp::from_millis(i));
    if (i % 100 != 0) continue;
    expire(store, Timestamp::from_millis(i));
    store.tidy();
  }
  CHECK(store.bytes() < 3 * 1000 * 48);
}
