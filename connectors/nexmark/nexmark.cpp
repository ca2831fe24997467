#include <millrace/connectors/nexmark/event_source.hpp>
#include <millrace/connectors/nexmark/nexmark.hpp>

namespace millrace::nexmark {

namespace {

using Event = Generator::Event;

constexpr size_t kEventsAtOnce = 1024;

template <class T>
constexpr EventType kTypeOf = std::is_same_v<T, Person>    ? EventType::person
                              : std::is_same_v<T, Auction> ? EventType::auction
                                                           : EventType::bid;

void set_numbers(const Generator& /*from*/, Event event, Person& person) { person.id = Generator::person_id(event); }

void set_numbers(const Generator& from, Event event, Auction& auction) {
  auction.id = Generator::auction_id(event);
  auction.initial_bid = from.price(event);
  auction.reserve = from.reserve(event);
  auction.expires = from.expires(event);
  auction.seller = from.seller(event);
  auction.category = from.category(event);
}

void set_numbers(const Generator& from, Event event, Bid& bid) {
  bid.auction = from.bid_auction(event);
  bid.bidder = from.bidder(event);
  bid.price = from.price(event);
}

void set_text(const Generator& from, Event event, Person& person, StringArena& arena) {
  person.name = from.person_name(event);
  person.email_address = from.email_address(event, arena);
  person.credit_card = from.credit_card(event, arena);
  person.city = from.city(event);
  person.state = from.state(event);
  person.extra = from.person_extra(event);
}

void set_text(const Generator& from, Event event, Auction& auction, StringArena& /*arena*/) {
  auction.item_name = from.item_name(event);
  auction.description = from.description(event);
  auction.extra = from.auction_extra(event);
}

void set_text(const Generator& from, Event event, Bid& bid, StringArena& /*arena*/) {
  bid.channel = from.channel(event);
  bid.url = from.url(event);
  bid.extra = from.bid_extra(event);
}

template <class T>
void emit(const Generator& from, Event first, Event end, Turn& turn, bool has_text) {
  Outlet& out = turn.output();
  StringArena arena;
  std::array<Timestamp, kEventsAtOnce> times;
  for (size_t count = 0; first < end; first += count) {
    count = std::min({end - first, kEventsAtOnce, out.batch_size()});
    from.times(first, count, times.data());
    // The outlet's slots keep their strings' memory.
    T* const events = out.room_for<T>(count);
    size_t size = 0;
    for (size_t i = 0; i < count; ++i) {
      if (Generator::type(first + i) != kTypeOf<T>) continue;
      T& event = events[size];
      event.date_time = times[size++] = times[i];
      set_numbers(from, first + i, event);
      if (has_text) set_text(from, first + i, event, arena);
    }
    Batch batch = turn.batch_of(events, size);
    batch.timestamps = MetaColumn<Timestamp>::of(times.data());
    out.send(batch);
  }
}

}  // namespace

template <class T>
PCollection<T> Generate<T>::expand(const PBegin& begin) const {
  const auto emit_some = [has_text = has_text_](const Generator& from, Event first, Event end, Turn& turn) {
    emit<T>(from, first, end, turn, has_text);
  };
  return PCollection<T>(read_events(begin, config_, element_type<T>(), emit_some));
}

template class Generate<Person>;
template class Generate<Auction>;
template class Generate<Bid>;

}  // namespace millrace::nexmark
