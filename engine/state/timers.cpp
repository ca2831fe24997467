#include <millrace/engine/coders/scalar_coders.hpp>
#include <millrace/engine/state/timers.hpp>

#include <map>
#include <set>

namespace millrace::detail {

namespace {

void encode_setting(TimerSetting setting, Encoder& out) {
  Coder<Timestamp>::encode(setting.time, out);
  Coder<Timestamp>::encode(setting.hold, out);
}

TimerSetting decode_setting(Decoder& in) {
  TimerSetting setting;
  Coder<Timestamp>::decode(in, setting.time);
  Coder<Timestamp>::decode(in, setting.hold);
  return setting;
}

}  // namespace

Timestamp checked_output(Timestamp timestamp) {
  const StateCall& call = state_call;
  const Timestamp earliest = call.timestamp - call.allowed_skew;
  if (timestamp < earliest) {
    throw Error("a timer's output timestamp " + to_string(timestamp) + " is before " + to_string(earliest) +
                ": the element's timestamp less the DoFn's allowed_skew()");
  }
  if (timestamp > call.expiry) {
    throw Error("a timer's output timestamp " + to_string(timestamp) + " is after its window's expiry at " +
                to_string(call.expiry));
  }
  return timestamp;
}

void refuse_expired_timer(Timestamp time) {
  throw Error("cannot set an event timer for " + to_string(time) + ", after its window's expiry at " +
              to_string(state_call.expiry) + "; on_window_expiration() runs then");
}

std::optional<TimerSetting> timer_after(TimeDomain domain, Duration delay, const TimerOutput& output) {
  const StateCall& call = state_call;
  if (domain == TimeDomain::processing_time) return timer_at(domain, call.now + delay, output);
  if (!call.takes_relative_event_timers) return std::nullopt;
  return timer_at(domain, std::min(call.watermark + delay, call.expiry), output);
}

void OneTimer::encode(Encoder& out) const { encode_setting(setting_, out); }
void OneTimer::decode(Decoder& in) { setting_ = decode_setting(in); }

/// Never empty.
struct TaggedTimers::Index {
  std::map<std::string, TimerSetting, std::less<>> by_tag;
  /// In firing order. The tags lie in `by_tag`.
  std::set<std::pair<TimerSetting, std::string_view>> by_time;
  std::multiset<Timestamp> holds;
};

TaggedTimers::TaggedTimers() = default;
TaggedTimers::TaggedTimers(TaggedTimers&&) noexcept = default;
TaggedTimers& TaggedTimers::operator=(TaggedTimers&&) noexcept = default;
TaggedTimers::~TaggedTimers() = default;

bool TaggedTimers::is_set(std::string_view tag) const { return index_ && index_->by_tag.contains(tag); }

void TaggedTimers::clear(std::string_view tag) {
  if (!is_set(tag)) return;
  note_timer_change();
  const auto found = index_->by_tag.find(tag);
  index_->by_time.erase({found->second, tag});
  index_->holds.erase(index_->holds.find(found->second.hold));
  index_->by_tag.erase(found);
  if (index_->by_tag.empty()) index_.reset();
}

void TaggedTimers::clear() {
  note_timer_change();
  index_.reset();
}

void TaggedTimers::put(std::string_view tag, std::optional<TimerSetting> setting) {
  if (!setting) return;
  clear(tag);
  note_timer_change();
  if (!index_) index_ = std::make_unique<Index>();
  index_->by_time.emplace(*setting, index_->by_tag.emplace(tag, *setting).first->first);
  index_->holds.insert(setting->hold);
}

TimerSetting TaggedTimers::first() const { return index_ ? index_->by_time.begin()->first : TimerSetting(); }
Timestamp TaggedTimers::hold() const { return index_ ? *index_->holds.begin() : Timestamp::max(); }

TaggedSetting TaggedTimers::take_first() {
  TaggedSetting taken{first(), std::string(index_->by_time.begin()->second)};
  clear(taken.tag);
  return taken;
}

void TaggedTimers::encode(Encoder& out) const {
  out.varint(index_ ? index_->by_tag.size() : 0);
  if (!index_) return;
  for (const auto& [tag, setting] : index_->by_tag) {
    out.sized(tag);
    encode_setting(setting, out);
  }
}

void TaggedTimers::decode(Decoder& in) {
  for (uint64_t count = in.varint(); count > 0; --count) {
    const std::string_view tag = in.sized();
    put(tag, decode_setting(in));
  }
}

}  // namespace millrace::detail
