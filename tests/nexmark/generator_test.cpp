#include <millrace/connectors/nexmark/nexmark.hpp>

#include "support/as_workers.hpp"
#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <set>

namespace {

using mr::nexmark::EventType;
using mr::nexmark::Generator;
using Event = Generator::Event;

constexpr Event kFirst = 100'000;
constexpr Event kCount = 200'000;

struct Sample {
  int64_t count = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double mean = 0;
};

Sample sample(EventType type, mr::FunctionRef<double(Event)> measure) {
  Sample all;
  for (Event event = kFirst; event < kFirst + kCount; ++event) {
    if (Generator::type(event) != type) continue;
    const double value = measure(event);
    all = {all.count + 1, std::min(all.least, value), std::max(all.most, value), all.mean + value};
  }
  all.mean /= static_cast<double>(all.count);
  return all;
}

void check_uniform(const Sample& got, double least, double most) {
  CHECK(got.least == least);
  CHECK(got.most == most);
  CHECK(std::abs(got.mean - ((least + most) / 2)) < (most - least) / 50);
}

void check_share(const Sample& got, double share) { CHECK(std::abs(got.mean - share) < 0.015); }

}  // namespace

TEST_CASE("the mix, the ids and the times are the specification's") {
  const Generator generator({.events_per_second = 3000, .start = mr::Timestamp()});
  const auto nothing = [](Event /*event*/) { return 0.0; };
  CHECK(sample(EventType::person, nothing).count == kCount / 50);
  CHECK(sample(EventType::auction, nothing).count == 3 * kCount / 50);
  CHECK(Generator::person_id(350) == 1007);
  CHECK(Generator::auction_id(352) == 1022);
  std::array<mr::Timestamp, 100> times;
  generator.times(Generator::kFirstEvent + 7, times.size(), times.data());
  for (int64_t i = 0; i < 100; ++i) CHECK(times[i].millis() == (i + 8) / 3);
  const Generator fast({.events_per_second = 833'000});
  check_uniform(sample(EventType::auction, [&](Event e) { return (fast.expires(e) - fast.time(e)).count(); }), 1, 4);
}

TEST_CASE("keys are hot or recent") {
  const Generator from({});
  const auto auctions = [](Event e) { return static_cast<int64_t>((3 * (e / 50)) + 2); };
  const auto persons = [](Event e) { return static_cast<int64_t>(e / 50); };
  const auto is_hot = [&](Event e) { return from.bid_auction(e) - 1000 == auctions(e) / 100 * 100; };
  check_share(sample(EventType::bid, is_hot), 0.5 + (0.5 / 111));
  const Sample lead = sample(EventType::bid, [&](Event e) { return from.bid_auction(e) - 1000 - auctions(e); });
  CHECK(lead.least == -100);
  CHECK(lead.most == 10);
  check_share(sample(EventType::bid, [&](Event e) { return from.bidder(e) - 2001 == persons(e) / 100 * 100; }), 0.75);
  const Sample age = sample(EventType::bid, [&](Event e) { return from.bidder(e) - 2000 - persons(e); });
  CHECK(age.least == -999);
  CHECK(age.most == 10);
  check_share(sample(EventType::auction, [&](Event e) { return from.seller(e) - 1000 == persons(e) / 100 * 100; }),
              0.75);
  check_uniform(sample(EventType::auction, [&](Event e) { return from.category(e); }), 10, 14);
}

TEST_CASE("prices are log-uniform") {
  const Generator from({.seed = 5});
  for (int digits = 3; digits <= 8; ++digits) {
    check_share(sample(EventType::bid, [&](Event e) { return from.price(e) <= std::pow(10, digits); }),
                (digits - 2) / 6.0);
  }
  CHECK(sample(EventType::bid, [&](Event e) { return from.price(e); }).least == 100);
  check_share(sample(EventType::auction, [&](Event e) { return from.reserve(e) - from.price(e) < 100'000; }), 0.5);
  CHECK(from.price(kFirst) != Generator({.seed = 6}).price(kFirst));
}

TEST_CASE("text has the specified shapes and sizes") {
  const Generator from({});
  mr::StringArena arena;
  check_uniform(sample(EventType::bid, [&](Event e) { return from.bid_extra(e).size(); }), 54, 81);
  const auto person_size = [&](Event e) {
    return 8 + from.person_name(e).size() + from.email_address(e, arena).size() + from.credit_card(e, arena).size() +
           from.city(e).size() + from.state(e).size() + from.person_extra(e).size();
  };
  CHECK(std::abs(sample(EventType::person, person_size).mean - 200) < 2);
  const auto auction_size = [&](Event e) {
    return 48 + from.item_name(e).size() + from.description(e).size() + from.auction_extra(e).size();
  };
  CHECK(std::abs(sample(EventType::auction, auction_size).mean - 500) < 2);
  CHECK(sample(EventType::auction, [&](Event e) { return from.description(e).size(); }).most == 99);
  check_share(sample(EventType::bid, [&](Event e) { return from.channel(e).starts_with("channel-"); }), 0.5);
  check_share(sample(EventType::bid, [&](Event e) { return from.url(e).find('&') != std::string_view::npos; }), 0.45);

  const mr::Pattern person(R"(^[a-z ]{0,6}@[a-z ]{0,4}\.com (\d{4} ){4}[H-z]+$)");
  const mr::Pattern url(R"(^https://www\.nexmark\.com/([a-z_]{3,4}/){3}item\.htm\?query=1(&channel_id=\d+)?$)");
  std::set<std::string_view> names;
  for (Event e = 0; e < 2000; ++e) {
    names.insert(from.person_name(e));
    const std::string text =
        fmt::format("{} {} {}", from.email_address(e, arena), from.credit_card(e, arena), from.person_extra(e));
    REQUIRE_MESSAGE(static_cast<bool>(person.find(text)), text);
    REQUIRE(static_cast<bool>(url.find(from.url(e))));
  }
  CHECK(names.size() == 99);
}

TEST_CASE("a source gives each event once, through restarts and when it is paced") {
  const mr::nexmark::Config paced{.events = 1000, .is_paced = true};
  const mr::nexmark::Config endless{.events = 1000, .is_endless = true};
  const Generator from(endless);
  std::vector<int64_t> expected;
  for (Event event = Generator::kFirstEvent; event < from.end(); ++event) {
    if (Generator::type(event) == EventType::bid) expected.push_back(from.price(event));
  }
  std::sort(expected.begin(), expected.end());
  for (const mr::nexmark::Config& config : {paced, endless}) {
    mr::Pipeline p(support::with_restarts({.threads = 2, .experiments = {"batch_size=1"}}));
    const auto prices = support::collect(p | mr::nexmark::Bids(config) |
                                         mr::Map([](const mr::nexmark::Bid& bid) { return bid.price; }));
    support::run(p);
    CHECK(prices.sorted() == expected);
  }
}

TEST_CASE("workers share a finite source") {
  const auto prices = [](size_t workers) {
    support::DistributedPipeline p;
    const auto got = support::collect(p | mr::nexmark::Bids({.events = 1000}) |
                                      mr::Map([](const mr::nexmark::Bid& bid) { return bid.price; }));
    support::DistributedPipeline::Cuts cuts{.workers = workers};
    p.divide_sources(cuts);
    support::run(p);
    CHECK(cuts.parts == workers);
    return got.sorted();
  };
  CHECK(prices(1).size() == 920);
  CHECK(prices(7) == prices(1));
}
