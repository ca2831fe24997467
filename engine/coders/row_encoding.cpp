#include <millrace/engine/coders/row_encoding.hpp>
#include <millrace/engine/schema/moment.hpp>

namespace millrace::detail {
namespace {

constexpr int64_t kNanosPerMicro = 1000;
constexpr int64_t kNanosPerMilli = 1'000'000;

}  // namespace

void encode_instant(TimePrecision precision, int64_t ticks, int64_t tick, Encoder& out) {
  const Moment moment = Moment::from_ticks(ticks, tick);
  if (precision == TimePrecision::millis) {
    const auto millis = moment.ticks(kNanosPerMilli);
    if (!millis) throw Error("cannot encode a time that is over 292 million years from 1970");
    return Coder<Timestamp>::encode(Timestamp::from_millis(*millis), out);
  }
  RowHead::write(2, {}, out);
  Coder<int64_t>::encode(moment.seconds, out);
  Coder<int64_t>::encode(precision == TimePrecision::micros ? moment.nanos / kNanosPerMicro : moment.nanos, out);
}

int64_t decode_instant(TimePrecision precision, int64_t tick, Decoder& in) {
  Moment moment;
  if (precision == TimePrecision::millis) {
    Timestamp time;
    Coder<Timestamp>::decode(in, time);
    moment = Moment::from_ticks(time.millis(), kNanosPerMilli);
  } else {
    const RowHead head(in, 2);
    Coder<int64_t>::decode(in, moment.seconds);
    const uint64_t fraction = in.varint();
    const uint64_t unit = precision == TimePrecision::micros ? kNanosPerMicro : 1;
    if (head.is_null(0) || head.is_null(1) || fraction >= Moment::kNanosPerSecond / unit)
      Decoder::fail("a timestamp is malformed");
    moment.nanos = static_cast<int64_t>(fraction * unit);
  }
  const auto ticks = moment.ticks(tick);
  if (!ticks) Decoder::fail("a timestamp is out of its type's range");
  return *ticks;
}

void prefix_length(size_t start, Encoder& out) {
  const size_t size = out.size() - start;
  out.varint(size);
  const size_t prefix = out.size() - start - size;
  char* const end = out.extend(0);
  char* const begin = end - prefix - size;
  char saved[10];
  std::memcpy(saved, end - prefix, prefix);
  std::memmove(begin + prefix, begin, size);
  std::memcpy(begin, saved, prefix);
}

void expect_end(const Decoder& in) {
  if (in.remaining() != 0) Decoder::fail("bytes are left over after a value");
}

}  // namespace millrace::detail
