#include <millrace/engine/state/key_index.hpp>
#include <millrace/engine/state/key_kernels.hpp>
#include <millrace/engine/state/saved_chain.hpp>
#include <millrace/engine/state/single_pane_group.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <thread>

namespace {

std::string random_key(std::mt19937& random) {
  std::string key(random() % 40, '\0');
  if (!key.empty()) key[random() % key.size()] = static_cast<char>(random() % 4 * 85);
  return key;
}

}  // namespace

TEST_CASE("the key index agrees with a std::map through inserts and erasures") {
  std::mt19937 random(3);
  mr::KeyIndex index;
  std::map<std::string, uint32_t> reference;
  size_t disagreements = 0;
  for (int round = 0; round < 300; ++round) {
    mr::StringArena arena;
    std::vector<std::string_view> strings(random() % 700);
    for (std::string_view& text : strings) text = arena.store(random_key(random));
    mr::KeyColumn keys;
    keys.add_padded(strings.data(), strings.size());
    std::vector<uint32_t> ids(strings.size());
    index.insert(keys.span(), mr::Selection::all(strings.size()), ids.data());
    for (size_t i = 0; i < strings.size(); ++i) {
      disagreements += reference.try_emplace(std::string(strings[i]), ids[i]).first->second != ids[i] ? 1 : 0;
      disagreements += index.key(ids[i]).bytes() != strings[i] ? 1 : 0;
    }
    for (size_t erasures = random() % 1500; erasures > 0; --erasures) {
      const std::string text = random_key(random);
      const mr::Key key = mr::Key::of(text);
      const std::optional<uint32_t> id = index.find(key, key.hash());
      const auto known = reference.extract(text);
      disagreements += id != (known ? std::optional(known.mapped()) : std::nullopt) ? 1 : 0;
      if (id) index.erase(*id);
    }
    REQUIRE(index.size() == reference.size());
  }
  CHECK(disagreements == 0);
}

TEST_CASE("the key kernels of every instruction set agree with the plain code") {
  std::mt19937 random(4);
  mr::StringArena arena;
  std::vector<std::string_view> strings(mr::kKeyChunk - 3);
  for (std::string_view& text : strings) text = arena.store(random_key(random));
  // Each short key goes into its home slot, if that is free.
  std::vector<uint32_t> slots(1024);
  const auto mask = static_cast<uint32_t>(slots.size() - 1);
  std::vector<mr::Key> known{{0, ~uint64_t{0}}};
  std::vector<mr::Key> plain_keys;
  std::vector<uint32_t> plain_hashes;
  for (const std::string_view text : strings) {
    const uint32_t hash = plain_hashes.emplace_back(plain_keys.emplace_back(mr::Key::of(text)).hash());
    if (plain_keys.back().is_long() || slots[hash & mask] != 0) continue;
    slots[hash & mask] = (hash & ~mask) | static_cast<uint32_t>(known.size());
    known.push_back(plain_keys.back());
  }

  for (const mr::KeyKernels& kernels : mr::key_kernels()) {
    std::vector<mr::Key> keys(strings.size());
    std::vector<uint32_t> hashes(strings.size());
    std::vector<uint32_t> ids(strings.size());
    mr::ChunkRows unpacked;
    mr::ChunkRows away;
    kernels.pack(strings.data(), strings.size(), keys.data(), hashes.data(), unpacked);
    kernels.find_at_home({slots.data(), mask, known.data()}, {plain_keys.data(), plain_hashes.data()}, strings.size(),
                         ids.data(), away);
    size_t wrong = 0;
    for (size_t i = 0; i < strings.size(); ++i) {
      if (std::count(unpacked.begin(), unpacked.end(), i) == 0)
        wrong += keys[i] == plain_keys[i] && hashes[i] == plain_hashes[i] ? 0 : 1;
      if (std::count(away.begin(), away.end(), i) == 0) wrong += known.at(ids[i] + 1) == plain_keys[i] ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(unpacked.size < strings.size() * 3 / 4);
    CHECK(away.size < strings.size() * 3 / 4);
  }
}

TEST_CASE("keys that follow a pattern still spread evenly over the key groups") {
  constexpr uint64_t kPerGroup = 1000;
  for (const uint64_t stride : {uint64_t{1}, uint64_t{1000}, uint64_t{1} << 16, uint64_t{1} << 40}) {
    std::vector<uint64_t> sizes(mr::kKeyGroups);
    for (uint64_t i = 0; i < kPerGroup * mr::kKeyGroups; ++i)
      ++sizes[mr::key_group_of(mr::Key::of_word(i * stride).hash())];
    CHECK(*std::max_element(sizes.begin(), sizes.end()) < kPerGroup * 12 / 10);
  }
}

namespace {

using Counts = std::vector<mr::KV<std::string, int64_t>>;

/// Lends a test the context and step that only a running job has, by being a stage of one.
class Harness final : public mr::Stage {
 public:
  explicit Harness(std::function<void(const mr::GroupTurn&)> body) : body_(std::move(body)) {}
  void run(mr::Step& step) override {
    step.for_each(1, false, [&](mr::NodeContext& context, size_t) { body_({context, step, mr::Timestamp::min()}); });
  }
  void save(mr::Step& /*step*/, mr::SavedState& /*state*/) override {}

 private:
  std::function<void(const mr::GroupTurn&)> body_;
};

struct InHarness {
  std::function<void(const mr::GroupTurn&)> body;

  mr::PCollection<Counts::value_type> expand(const mr::PBegin& begin) const {
    const mr::CollectionId output = begin.builder().add_collection({.type = mr::element_type<Counts::value_type>()});
    begin.builder().define(
        {.outputs = {output}, .implementation = {.make_stage = [body = body](const mr::StageContext&) {
                                return std::make_unique<Harness>(body);
                              }}});
    return mr::PCollection<Counts::value_type>({begin.builder(), output});
  }
};

void feed(mr::KeyGroup& group, const std::vector<std::string>& words, const mr::GroupTurn& turn) {
  mr::StringArena arena;
  std::vector<std::string_view> views;
  views.reserve(words.size());
  for (const std::string& word : words) views.push_back(arena.store(word));
  mr::KeyColumn keys;
  keys.add_padded(views.data(), views.size());
  group.take({keys.span(), {.slots = views.data(), .size = views.size()}}, mr::Selection::all(views.size()), turn);
}

}  // namespace

TEST_CASE("a key group is frozen by its changes, which are merged on another thread while it moves on, and restored") {
  const std::string long_word(50, 'x');
  const mr::Reduction counting = mr::detail::reduction_of<mr::detail::OnlyKey<std::string>>(mr::CountFn());
  mr::Pipeline p;
  const auto got = support::collect(p | InHarness{[&](const mr::GroupTurn& turn) {
                                      auto group = mr::make_single_pane_group(counting);
                                      feed(*group, {"a", long_word, "a"}, turn);
                                      mr::SavedChain chain;
                                      chain.save(*group);
                                      feed(*group, {"a"}, turn);
                                      chain.save(*group, true);
                                      CHECK(chain.segments().back()->size() < long_word.size());
                                      mr::SegmentPtr merged;
                                      std::thread writer([&] { merged = mr::merge_segments(chain.segments(), true); });
                                      feed(*group, {"a", "after the freeze"}, turn);
                                      group.reset();
                                      writer.join();

                                      const auto restored = mr::make_single_pane_group(counting);
                                      mr::SavedChain({&merged, 1}, {}).restore(*restored, {});
                                      feed(*restored, {long_word, "b"}, turn);
                                      while (!restored->empty()) restored->advance(turn);
                                    }});
  support::run(p);
  CHECK(got.sorted() == Counts{{"a", 3}, {"b", 1}, {long_word, 2}});
}

TEST_CASE("a key group is saved whole while most of it changes, and by its changes after it has only grown") {
  const mr::Reduction counting = mr::detail::reduction_of<mr::detail::OnlyKey<std::string>>(mr::CountFn());
  std::vector<std::string> words(3000);
  for (size_t i = 0; i < words.size(); ++i) words[i] = std::to_string(i);
  std::vector<size_t> lengths;
  mr::Pipeline p;
  p | InHarness{[&](const mr::GroupTurn& turn) {
    const auto group = mr::make_single_pane_group(counting);
    mr::SavedChain chain;
    const std::vector<std::pair<int, int>> rounds{{0, 1000}, {1000, 3000}, {0, 1}, {0, 3000},
                                                  {0, 3000}, {0, 1},       {0, 1}};
    for (const auto& [from, to] : rounds) {
      feed(*group, {words.begin() + from, words.begin() + to}, turn);
      chain.save(*group);
      lengths.push_back(chain.segments().size());
    }
  }};
  support::run(p);
  CHECK(lengths == std::vector<size_t>{1, 2, 3, 4, 1, 1, 2});
}
