// The query of the Yahoo Streaming Benchmark: views of each campaign in windows of ten seconds.

#include <millrace/engine/transforms/side_input.hpp>

#include "loops.hpp"

using namespace std::chrono_literals;
using bench::Event;

namespace {

constexpr uint64_t kAds = 1000;
constexpr uint64_t kAdsPerCampaign = 10;
constexpr mr::Duration kWindow = 10s;
constexpr int32_t kView = 0;

struct Uuid {
  uint64_t high;
  uint64_t low;

  bool operator==(const Uuid&) const = default;
};
BOOST_DESCRIBE_STRUCT(Uuid, (), (high, low))

struct AdEvent {
  Uuid user_id;
  Uuid page_id;
  Uuid ad_id;
  mr::Timestamp event_time;
  int32_t ad_type;
  int32_t event_type;
  int32_t ip_address;
};
BOOST_DESCRIBE_STRUCT(AdEvent, (), (user_id, page_id, ad_id, event_time, ad_type, event_type, ip_address))
static_assert(sizeof(AdEvent) == 72, "bench.py and the manual state this size");

using Ad = mr::KV<Uuid, int64_t>;

Uuid id_of_ad(uint64_t ad) { return {bench::scramble(2 * ad), bench::scramble((2 * ad) + 1)}; }

std::vector<Ad> make_ads() {
  std::vector<Ad> ads;
  ads.reserve(kAds);
  for (uint64_t ad = 0; ad < kAds; ++ad) ads.push_back({id_of_ad(ad), static_cast<int64_t>(ad / kAdsPerCampaign)});
  return ads;
}

/// A third are views.
std::vector<AdEvent> make_ad_events(int64_t count) {
  std::vector<AdEvent> events(count);
  for (int64_t n = 0; n < count; ++n) {
    const uint64_t random = bench::scramble(n);
    events[n] = {.user_id = {random, ~random},
                 .page_id = {~random, random},
                 .ad_id = id_of_ad((random >> 32) % kAds),
                 .event_time = mr::Timestamp::from_millis(bench::millis_of({0, n})),
                 .ad_type = static_cast<int32_t>((random >> 8) % 5),
                 .event_type = static_cast<int32_t>((random >> 1) % 3),
                 .ip_address = static_cast<int32_t>(random)};
  }
  return events;
}

void query(const mr::PCollection<AdEvent>& events, bench::Checksum& sum) {
  const auto campaigns = events.pipeline() | mr::Create(make_ads()) | mr::View::as_map();
  const auto campaign_of = [](const Uuid& ad, const mr::MapView<Uuid, int64_t>& map) { return map.at(ad); };
  sum.add(events | mr::Filter([](const AdEvent& event) { return event.event_type == kView; }) |
              mr::WithTimestamps([](const AdEvent& event) { return event.event_time; }) |
              mr::Map([](const AdEvent& event) { return event.ad_id; }) |
              mr::Map(campaign_of).with_side_inputs(campaigns) | mr::WindowInto(mr::FixedWindows::of(kWindow)) |
              mr::Count::per_element(),
          [](const Event& views) { return bench::digest_of_count(views.key, views.value); });
}

uint64_t loop(const std::vector<AdEvent>& events) {
  const auto hash = [](const Uuid& id) { return id.high ^ id.low; };
  boost::unordered_flat_map<Uuid, int64_t, decltype(hash)> campaigns(4 * kAds);
  for (const Ad& ad : make_ads()) campaigns.emplace(ad.key, ad.value);
  uint64_t checksum = 0;
  for (auto event = events.begin(); event != events.end();) {
    const auto end = mr::Timestamp::from_millis(((event->event_time.millis() / kWindow.count()) + 1) * kWindow.count());
    bench::Table<int64_t> views;
    for (; event != events.end() && event->event_time < end; ++event) {
      if (event->event_type == kView) ++views[campaigns.at(event->ad_id)];
    }
    for (const auto& [campaign, count] : views) checksum += bench::digest_of_count(campaign, count);
  }
  return checksum;
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Arguments arguments(argc, argv);
  const bench::RowOf<AdEvent> row{"Yahoo", query, loop};
  if (!arguments.wants(row.name, "100/uniform")) return 0;
  const std::vector<AdEvent> events = make_ad_events(arguments.events);
  bench::time_row(row, "100/uniform", events, mr::Create(events), arguments.runs);
}
