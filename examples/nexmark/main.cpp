// Seven of the Nexmark queries through the C++ API. The folder queries/ has all 23 in SQL.
//
//   ./run nexmark --query=5 --outputFile=-

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/nexmark/nexmark.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <optional>
#include <string>
#include <variant>
#include <vector>

using namespace std::chrono_literals;
using mr::nexmark::Auction;
using mr::nexmark::Auctions;
using mr::nexmark::Bid;
using mr::nexmark::Bids;
using mr::nexmark::Config;
using mr::nexmark::Person;
using mr::nexmark::Persons;

struct Options {
  int query = 0;
  int64_t events = 10'000'000;
  int64_t events_per_second = 100'000;
  std::optional<std::string> output_file;

  void describe(mr::Help& help) const {
    help.summary("Runs a Nexmark query over an endless stream of generated events, until its last.");
    help(query, "1, 2, 3, 5, 7, 8 or 11").required();
    help(events, "How many there are");
    help(events_per_second, "How close their times are");
    help(output_file, "Where the results go as CSV, or - for standard output. Without it they are discarded");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (query, events, events_per_second, output_file))

struct PricedBid {
  int64_t auction = 0;
  int64_t bidder = 0;
  int64_t price = 0;
  mr::Timestamp date_time;
  std::string extra;
};
BOOST_DESCRIBE_STRUCT(PricedBid, (), (auction, bidder, price, date_time, extra))

// q1: every bid, with its price in thousandths of another currency.
auto converted_bids(mr::Pipeline& p, const Config& config) {
  return p | Bids(config) | mr::Map([](const Bid& bid) {
           return PricedBid{bid.auction, bid.bidder, bid.price * 908, bid.date_time, bid.extra};
         });
}

struct AuctionNumber {
  int64_t auction = 0;
  int64_t number = 0;
};
BOOST_DESCRIBE_STRUCT(AuctionNumber, (), (auction, number))

// q2: the prices bid on some auctions.
auto selected_prices(mr::Pipeline& p, const Config& config) {
  return p | Bids(config).without_text() | mr::ParDo([](const Bid& bid, mr::Output<AuctionNumber>& out) {
           if (bid.auction % 123 == 0) out({bid.auction, bid.price});
         });
}

struct Offer {
  std::string name;
  std::string city;
  std::string state;
  int64_t auction = 0;
};
BOOST_DESCRIBE_STRUCT(Offer, (), (name, city, state, auction))

// An auction may come before its seller, and then waits.
struct MatchSellers {
  /// A seller without an auction, or an auction's id.
  using Input = mr::KV<int64_t, std::variant<Offer, int64_t>>;
  struct State {
    mr::ValueState<Offer> seller;
    mr::BagState<int64_t> waiting;
  };

  void process(const Input& input, State& state, mr::Output<Offer>& out) const {
    if (const auto* seller = std::get_if<Offer>(&input.value)) {
      state.seller.write(*seller);
    } else {
      state.waiting.add(std::get<int64_t>(input.value));
    }
    if (state.seller.empty() || state.waiting.empty()) return;
    Offer offer = *state.seller.read();
    for (const int64_t auction : state.waiting.read()) {
      offer.auction = auction;
      out(offer);
    }
    state.waiting.clear();
  }
};
BOOST_DESCRIBE_STRUCT(MatchSellers::State, (), (seller, waiting))

// q3: who in three states sells in category 10.
auto local_offers(mr::Pipeline& p, const Config& config) {
  using Input = MatchSellers::Input;
  auto sellers = p | Persons(config) | mr::ParDo([](const Person& person, mr::Output<Input>& out) {
                   if (person.state != "OR" && person.state != "ID" && person.state != "CA") return;
                   out({person.id, Offer{person.name, person.city, person.state}});
                 });
  auto auctions = p | Auctions(config).without_text() | mr::ParDo([](const Auction& auction, mr::Output<Input>& out) {
                    if (auction.category == 10) out({auction.seller, auction.id});
                  });
  return std::vector{sellers, auctions} | mr::Flatten() | mr::ParDo(MatchSellers());
}

// All the values that tie for the greatest `kScore`.
template <class T, auto kScore>
struct Greatest {
  std::vector<T> create() const { return {}; }
  void add(std::vector<T>& best, const T& value) const {
    if (!best.empty() && value.*kScore < best[0].*kScore) return;
    if (!best.empty() && value.*kScore > best[0].*kScore) best.clear();
    best.push_back(value);
  }
  void merge(std::vector<T>& best, const std::vector<T>& others) const {
    for (const T& other : others) add(best, other);
  }
  std::vector<T> extract(const std::vector<T>& best) const { return best; }
};

// q5: every 2 seconds, the auctions with the most bids in the last 10.
auto hot_auctions(mr::Pipeline& p, const Config& config) {
  using Count = mr::KV<int64_t, int64_t>;
  return p | Bids(config).without_text() | mr::Map([](const Bid& bid) { return bid.auction; }) |
         mr::WindowInto(mr::SlidingWindows::of(10s).every(2s)) | mr::Count::per_element() |
         mr::Combine::globally(Greatest<Count, &Count::value>()).without_defaults() |
         mr::ParDo([](const std::vector<Count>& hottest, mr::Output<AuctionNumber>& out) {
           for (const Count& count : hottest) out({count.key, count.value});
         });
}

// The query's range includes a window's end. So a bid at that instant visits the window, but does not set its price.
struct VisitWindowBefore {
  static mr::Duration allowed_skew() { return 1ms; }
  void process(const Bid& bid, mr::TimedOutput<Bid>& out) const {
    if (bid.date_time.millis() % 10'000 == 0) out.at(bid.date_time - 1ms, bid);
  }
};

// q7: the highest bids of each 10 seconds.
auto highest_bids(mr::Pipeline& p, const Config& config) {
  const auto windows = mr::WindowInto(mr::FixedWindows::of(10s));
  const auto bids = p | Bids(config);
  const auto highest = bids | windows | mr::Combine::globally(Greatest<Bid, &Bid::price>()).without_defaults() |
                       mr::Map([](const std::vector<Bid>& best) { return mr::KV{best.at(0).price, best}; });
  const auto visitors =
      bids | mr::ParDo(VisitWindowBefore()) | windows | mr::Map([](const Bid& bid) { return mr::KV{bid.price, bid}; });
  using Groups = mr::KV<int64_t, std::tuple<mr::Iterable<std::vector<Bid>>, mr::Iterable<Bid>>>;
  return std::tuple(highest, visitors) | mr::CoGroupByKey() |
         mr::ParDo([](const Groups& groups, mr::Output<PricedBid>& out) {
           const auto give = [&](const Bid& bid) {
             out({bid.auction, bid.bidder, bid.price, bid.date_time, bid.extra});
           };
           for (const std::vector<Bid>& best : std::get<0>(groups.value)) {
             for (const Bid& bid : best) give(bid);
             for (const Bid& bid : std::get<1>(groups.value)) give(bid);
           }
         });
}

struct NewSeller {
  int64_t id = 0;
  std::string name;
  mr::Timestamp window_start;
};
BOOST_DESCRIBE_STRUCT(NewSeller, (), (id, name, window_start))

// q8: people who registered and opened an auction in the same 10 seconds.
auto new_sellers(mr::Pipeline& p, const Config& config) {
  const auto windows = mr::WindowInto(mr::FixedWindows::of(10s));
  const auto names =
      p | Persons(config) | mr::Map([](const Person& person) { return mr::KV{person.id, person.name}; }) | windows;
  const auto auctions = p | Auctions(config).without_text() |
                        mr::Map([](const Auction& auction) { return auction.seller; }) | windows |
                        mr::Count::per_element();
  using Match = mr::KV<int64_t, mr::KV<std::string, int64_t>>;
  return std::tuple(names, auctions) | mr::Join::inner() |
         mr::ParDo([](const Match& match, mr::Window window, mr::Output<NewSeller>& out) {
           out({match.key, match.value.key, window.start});
         });
}

struct Session {
  int64_t bidder = 0;
  int64_t bids = 0;
  mr::Timestamp start;
  mr::Timestamp end;
};
BOOST_DESCRIBE_STRUCT(Session, (), (bidder, bids, start, end))

// q11: the bids in each session of a bidder.
auto bidder_sessions(mr::Pipeline& p, const Config& config) {
  return p | Bids(config).without_text() | mr::Map([](const Bid& bid) { return bid.bidder; }) |
         mr::WindowInto(mr::Sessions::with_gap(10s)) | mr::Count::per_element() |
         mr::ParDo([](const mr::KV<int64_t, int64_t>& count, mr::Window session, mr::Output<Session>& out) {
           out({count.key, count.value, session.start, session.end});
         });
}

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const Config config{.events = options.events, .events_per_second = options.events_per_second, .is_endless = true};
    const auto run = [&](const auto& query) {
      const auto results = query(p, config);
      if (options.output_file) results | mr::WindowInto(mr::GlobalWindows()) | mr::CsvIO::write(*options.output_file);
    };
    switch (options.query) {
      case 1:
        return run(converted_bids);
      case 2:
        return run(selected_prices);
      case 3:
        return run(local_offers);
      case 5:
        return run(hot_auctions);
      case 7:
        return run(highest_bids);
      case 8:
        return run(new_sellers);
      case 11:
        return run(bidder_sessions);
      default:
        throw mr::OptionError("--query is 1, 2, 3, 5, 7, 8 or 11; examples/nexmark/queries has the others in SQL");
    }
  });
}
