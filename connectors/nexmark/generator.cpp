#include <millrace/connectors/nexmark/generator.hpp>

#include <fmt/core.h>

#include <cmath>

namespace millrace::nexmark {

namespace {

constexpr std::array kFirstNames{"Ada",   "Bruno", "Carmen", "Dev",   "Elena", "Farid",
                                 "Greta", "Hugo",  "Imani",  "Jonas", "Keiko"};
constexpr std::array kSurnames{"Abara", "Berg", "Castro", "Dubois", "Evans", "Fischer", "Gupta", "Haddad", "Ito"};
constexpr std::array kCities{"Tucson", "San Diego", "Sacramento", "Pocatello", "Eugene",
                             "Salem",  "Spokane",   "Tacoma",     "Casper",    "Laramie"};
constexpr std::array kStates{"AZ", "CA", "ID", "OR", "WA", "WY"};
constexpr std::array kHotChannelNames{"Google", "Facebook", "Baidu", "Apple"};

constexpr size_t kLetterPool = size_t{1} << 18;
constexpr size_t kCardSize = 19;
/// In which 100 auctions begin.
constexpr uint64_t kEventsInFlight = 1666;
constexpr int64_t kFastestRate = 1'000'000'000;

/// From 16 random bits.
char letter_or(char space, uint32_t random) {
  const uint32_t choice = (random * 13 * 26) >> 16;
  return choice < 26 ? space : static_cast<char>('a' + (choice % 26));
}

uint32_t reversed(uint32_t word) {
  uint32_t result = 0;
  for (int bit = 0; bit < 32; ++bit) result |= ((word >> bit) & 1) << (31 - bit);
  return result;
}

}  // namespace

Generator::Generator(const Config& config) : config_(config), origin_(random_at(config.seed, 1)) {
  if (config.events && (*config.events < 0 || *config.events > kMostEvents)) {
    throw GraphError(fmt::format("the number of Nexmark events must be from 0 to {}", kMostEvents));
  }
  if (config.events_per_second < 1 || config.events_per_second > kFastestRate) {
    throw GraphError(fmt::format("Nexmark's events per second must be from 1 to {}", kFastestRate));
  }
  for (const char* first : kFirstNames) {
    for (const char* last : kSurnames) names_.push_back(text_.store(fmt::format("{} {}", first, last)));
  }
  for (const char* city : kCities) cities_.push_back(text_.store(city));
  for (const char* state : kStates) states_.push_back(text_.store(state));
  make_channels(random_at(config.seed, 2));

  const auto make_pool = [&](size_t size, uint64_t origin, const auto& character) {
    char* const pool = text_.allocate(size);
    for (size_t at = 0; at < size; at += 4) {
      const uint64_t random = random_at(origin, at);
      for (size_t i = 0; i < 4; ++i) pool[at + i] = character((random >> (16 * i)) & 0xFFFF);
    }
    return std::string_view(pool, size);
  };
  letters_ = make_pool(kLetterPool, random_at(config.seed, 3), [](uint32_t random) { return letter_or(' ', random); });
  extras_ = make_pool(kExtraPool, random_at(config.seed, 4),
                      [](uint32_t random) { return static_cast<char>('H' + ((random * ('z' - 'H' + 1)) >> 16)); });
  for (size_t i = 0; i < coarse_prices_.size(); ++i) {
    coarse_prices_[i] = 100 * std::pow(1e6, static_cast<double>(i) / 0x1p8);
    fine_prices_[i] = std::pow(1e6, static_cast<double>(i) / 0x1p16);
  }
}

void Generator::make_channels(uint64_t origin) {
  uint64_t count = 0;
  std::string url;
  for (uint32_t i = 0; i < kNumberedChannels + kHotChannels; ++i) {
    url = "https://www.nexmark.com/";
    for (int folder = 0; folder < 3; ++folder) {
      const int64_t length = 3 + below(random_at(origin, ++count), 2);
      const uint64_t random = random_at(origin, ++count);
      for (int64_t at = 0; at < length; ++at) url += letter_or('_', (random >> (16 * at)) & 0xFFFF);
      url += '/';
    }
    url += "item.htm?query=1";
    const bool is_hot = i >= kNumberedChannels;
    if (!is_hot && below(random_at(origin, ++count), 10) > 0) {
      url += "&channel_id=" + std::to_string(std::abs(int64_t{static_cast<int32_t>(reversed(i))}));
    }
    const std::string name = is_hot ? kHotChannelNames[i - kNumberedChannels] : "channel-" + std::to_string(i);
    channels_.push_back({text_.store(name), text_.store(url)});
  }
}

void Generator::times(Event first, size_t count, Timestamp* out) const {
  const int64_t rate = config_.events_per_second;
  const int64_t whole = 1000 / rate;
  const int64_t part = 1000 % rate;
  int64_t millis = time(first).millis();
  int64_t rest = static_cast<int64_t>(first - 1) * 1000 % rate;
  for (size_t i = 0; i < count; ++i) {
    out[i] = Timestamp::from_millis(millis);
    millis += whole;
    if ((rest += part) >= rate) {
      rest -= rate;
      ++millis;
    }
  }
}

std::string_view Generator::word(Event event, Draw which, uint64_t limit) const {
  const uint64_t random = bits(event, which);
  std::string_view text = letters_.substr(below(random << 32, kLetterPool - limit), 3 + below(random, limit - 3));
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view Generator::email_address(Event event, StringArena& arena) const {
  const std::array<std::string_view, 4> parts{word(event, kUser, 7), "@", word(event, kDomain, 5), ".com"};
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* at = arena.allocate(size);
  for (const std::string_view part : parts) at = std::copy(part.begin(), part.end(), at);
  return {at - size, size};
}

std::string_view Generator::credit_card(Event event, StringArena& arena) const {
  char* const card = arena.allocate(kCardSize);
  uint64_t digits = bits(event, kCard);
  for (size_t at = 0; at < kCardSize; ++at) {
    card[at] = at % 5 == 4 ? ' ' : static_cast<char>('0' + (std::exchange(digits, digits / 10) % 10));
  }
  return {card, kCardSize};
}

std::string_view Generator::person_extra(Event event) const {
  const size_t email = word(event, kUser, 7).size() + word(event, kDomain, 5).size() + 5;
  return extra(event, 200 - 8 - person_name(event).size() - email - kCardSize - city(event).size() - 2);
}

Timestamp Generator::expires(Event event) const {
  const int64_t horizon = offset(event + kEventsInFlight) - offset(event);
  return time(event) + Duration(1 + draw(event, kExpiry, std::max<int64_t>(2 * horizon, 1)));
}

std::string_view Generator::auction_extra(Event event) const {
  return extra(event, 500 - 48 - item_name(event).size() - description(event).size());
}

}  // namespace millrace::nexmark
