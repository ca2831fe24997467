#pragma once

#include <millrace/engine/base/arena.hpp>
#include <millrace/windowing/time.hpp>

#include <array>
#include <optional>
#include <vector>

namespace millrace::nexmark {

/// Which events there are, and how they come.
struct Config {
  /// Of all three types. Without it they never end.
  std::optional<int64_t> events;
  /// It spaces their times.
  int64_t events_per_second = 100'000;
  uint64_t seed = 0;
  Timestamp start = std::chrono::sys_days(std::chrono::year(2025) / 1 / 1);
  /// They are an endless collection even if there is a last one.
  bool is_endless = false;
  /// They come at `events_per_second` by the clock too, as an endless collection, and not as fast as they are taken.
  bool is_paced = false;

  bool is_finite() const { return events && !is_endless && !is_paced; }
};

enum class EventType : uint8_t { person, auction, bid };

/// The events of the Nexmark benchmark. Each field is a function of the seed and the event's number, so any can be made
/// alone, by any thread. Text is padded, and lies in the generator or in the arena that is passed.
class Generator {
 public:
  using Event = uint64_t;
  /// The benchmark's own generator starts here too.
  static constexpr Event kFirstEvent = 2;

  /// Throws GraphError for a number that is out of range.
  explicit Generator(const Config& config);

  const Config& config() const { return config_; }
  /// One past the last.
  Event end() const { return kFirstEvent + config_.events.value_or(kMostEvents); }

  static EventType type(Event event) {
    const uint64_t place = event % kCycle;
    return place == 0 ? EventType::person : place <= kAuctionsPerCycle ? EventType::auction : EventType::bid;
  }
  Timestamp time(Event event) const { return config_.start + Duration(offset(event)); }
  /// The times of consecutive events.
  void times(Event first, size_t count, Timestamp* out) const;

  static int64_t person_id(Event event) { return kFirstId + newest_person(event); }
  std::string_view person_name(Event event) const { return names_[draw(event, kName, names_.size())]; }
  std::string_view email_address(Event event, StringArena& arena) const;
  std::string_view credit_card(Event event, StringArena& arena) const;
  std::string_view city(Event event) const { return cities_[draw(event, kCity, cities_.size())]; }
  std::string_view state(Event event) const { return states_[draw(event, kState, states_.size())]; }
  std::string_view person_extra(Event event) const;

  static int64_t auction_id(Event event) { return kFirstId + newest_auction(event); }
  std::string_view item_name(Event event) const { return word(event, kItem, 20); }
  std::string_view description(Event event) const { return word(event, kDescription, 100); }
  /// A bid's price, or an auction's initial bid.
  int64_t price(Event event) const { return price_from(bits(event, kPrice)); }
  int64_t reserve(Event event) const { return price(event) + price_from(bits(event, kReserve)); }
  Timestamp expires(Event event) const;
  int64_t seller(Event event) const { return kFirstId + some_person(event, 0); }
  int64_t category(Event event) const { return 10 + draw(event, kCategory, 5); }
  std::string_view auction_extra(Event event) const;

  int64_t bid_auction(Event event) const {
    const uint64_t random = bits(event, kAuction);
    const int64_t newest = newest_auction(event);
    const int64_t oldest = std::max<int64_t>(newest - kAuctionsInFlight, 0);
    return kFirstId + either((random & 1) != 0, hot(newest), oldest + below(random, newest + kLead + 1 - oldest));
  }
  /// The benchmark adds the first id twice.
  int64_t bidder(Event event) const { return (2 * kFirstId) + some_person(event, 1); }
  std::string_view channel(Event event) const { return channel_of(event).name; }
  std::string_view url(Event event) const { return channel_of(event).url; }
  std::string_view bid_extra(Event event) const { return extra(event, 100 - 32); }

 private:
  static constexpr uint64_t kCycle = 50;
  static constexpr uint64_t kAuctionsPerCycle = 3;
  static constexpr int64_t kMostEvents = 1'000'000'000'000'000;
  static constexpr int64_t kFirstId = 1000;
  static constexpr int64_t kActivePersons = 1000;
  static constexpr int64_t kAuctionsInFlight = 100;
  /// Ids that are chosen before they exist.
  static constexpr int64_t kLead = 10;
  static constexpr size_t kHotChannels = 4;
  static constexpr size_t kNumberedChannels = 10'000;
  static constexpr size_t kExtraPool = size_t{1} << 20;

  /// An event's random numbers.
  enum Draw : uint8_t {
    kName,
    kUser,
    kDomain,
    kCard,
    kCity,
    kState,
    kItem,
    kDescription,
    kPrice,
    kReserve,
    kExpiry,
    kCategory,
    kPerson,
    kAuction,
    kChannel,
    kExtra,
    kDraws,
  };
  struct Channel {
    std::string_view name;
    std::string_view url;
  };

  /// The `count`-th number of SplitMix64.
  static uint64_t random_at(uint64_t origin, uint64_t count) {
    uint64_t word = origin + (count * 0x9E37'79B9'7F4A'7C15);
    word = (word ^ (word >> 30)) * 0xBF58'476D'1CE4'E5B9;
    word = (word ^ (word >> 27)) * 0x94D0'49BB'1331'11EB;
    return word ^ (word >> 31);
  }
  uint64_t bits(Event event, Draw which) const { return random_at(origin_, (event * kDraws) + which); }
  /// Uniform below a `limit` of 32 bits, from the high half.
  static int64_t below(uint64_t random, uint64_t limit) { return static_cast<int64_t>(((random >> 32) * limit) >> 32); }
  int64_t draw(Event event, Draw which, uint64_t limit) const { return below(bits(event, which), limit); }
  /// Without a branch, which nothing could predict.
  static int64_t either(bool is_first, int64_t first, int64_t second) {
    return second ^ ((first ^ second) & -static_cast<int64_t>(is_first));
  }

  int64_t offset(Event event) const { return static_cast<int64_t>(event - 1) * 1000 / config_.events_per_second; }
  static int64_t newest_person(Event event) { return static_cast<int64_t>(event / kCycle); }
  static int64_t newest_auction(Event event) {
    return static_cast<int64_t>((event / kCycle * kAuctionsPerCycle) + std::min(event % kCycle, kAuctionsPerCycle)) - 1;
  }
  static int64_t hot(int64_t newest) { return static_cast<int64_t>(static_cast<uint64_t>(newest) / 100 * 100); }
  int64_t some_person(Event event, int64_t after_hot) const {
    const uint64_t random = bits(event, kPerson);
    const int64_t newest = newest_person(event);
    const int64_t active = std::min(newest + 1, kActivePersons);
    return either((random & 3) != 0, hot(newest) + after_hot, newest + 1 - active + below(random, active + kLead));
  }
  /// 100 * 10^(6u): two bytes of u by table, and the rest by its series.
  int64_t price_from(uint64_t random) const {
    constexpr double kLogOfMillion = 13.815510557964274;
    const double rest = static_cast<double>(static_cast<int64_t>(random << 16 >> 16)) * (kLogOfMillion / 0x1p64);
    const double price = coarse_prices_[random >> 56] * fine_prices_[(random >> 48) & 0xFF];
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive, and lround() is a call.
    return static_cast<int64_t>((price * (1 + rest + (rest * rest / 2))) + 0.5);
  }
  const Channel& channel_of(Event event) const {
    const uint64_t random = bits(event, kChannel);
    const auto hot_one = static_cast<int64_t>(kNumberedChannels + ((random >> 1) % kHotChannels));
    return channels_[either((random & 1) != 0, hot_one, below(random, kNumberedChannels))];
  }
  std::string_view word(Event event, Draw which, uint64_t limit) const;
  /// Of `size` bytes, give or take a fifth.
  std::string_view extra(Event event, size_t size) const {
    const uint64_t random = bits(event, kExtra);
    const size_t spread = (size + 2) / 5;
    const size_t length = size - spread + below(random, 2 * spread);
    return {extras_.data() + below(random << 32, kExtraPool - length), length};
  }
  void make_channels(uint64_t origin);

  Config config_;
  uint64_t origin_;
  StringArena text_;
  std::vector<std::string_view> names_;
  std::vector<std::string_view> cities_;
  std::vector<std::string_view> states_;
  /// The numbered ones, then the hot ones.
  std::vector<Channel> channels_;
  std::string_view letters_;
  std::string_view extras_;
  std::array<double, 256> coarse_prices_{};
  std::array<double, 256> fine_prices_{};
};

}  // namespace millrace::nexmark
