#pragma once

#include <millrace/connectors/nexmark/generator.hpp>
#include <millrace/engine/model/pcollection.hpp>

// The auction site of the Nexmark benchmark, as sources. docs/nexmark.md has the details.

namespace millrace::nexmark {

struct Person {
  int64_t id = 0;
  std::string name;
  std::string email_address;
  std::string credit_card;
  std::string city;
  std::string state;
  Timestamp date_time;
  std::string extra;
};
BOOST_DESCRIBE_STRUCT(Person, (), (id, name, email_address, credit_card, city, state, date_time, extra))

struct Auction {
  int64_t id = 0;
  std::string item_name;
  std::string description;
  int64_t initial_bid = 0;
  int64_t reserve = 0;
  Timestamp date_time;
  Timestamp expires;
  int64_t seller = 0;
  int64_t category = 0;
  std::string extra;
};
BOOST_DESCRIBE_STRUCT(Auction, (),
                      (id, item_name, description, initial_bid, reserve, date_time, expires, seller, category, extra))

struct Bid {
  int64_t auction = 0;
  int64_t bidder = 0;
  int64_t price = 0;
  std::string channel;
  std::string url;
  Timestamp date_time;
  std::string extra;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (auction, bidder, price, channel, url, date_time, extra))

/// The events of one type, in order, each stamped with its date_time. Sources with the same Config agree.
template <class T>
class Generate {
 public:
  explicit Generate(const Config& config) : config_(config) {}
  static const char* name() { return "Nexmark"; }

  /// Leaves every string empty.
  Generate without_text() const {
    Generate changed = *this;
    changed.has_text_ = false;
    return changed;
  }

  PCollection<T> expand(const PBegin& begin) const;

 private:
  Config config_;
  bool has_text_ = true;
};

using Persons = Generate<Person>;
using Auctions = Generate<Auction>;
using Bids = Generate<Bid>;

}  // namespace millrace::nexmark
