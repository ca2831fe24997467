#include <millrace/engine/transforms/sum.hpp>

#include <fmt/core.h>

namespace millrace {

void detail::refuse_sum(__int128_t sum, int bits, bool is_signed) {
  throw Error(fmt::format("the sum {} does not fit in {}int{}_t; convert the values to {} first", sum,
                          is_signed ? "" : "u", bits, bits < 64 ? "int64_t" : "double"));
}

void Coder<detail::WideSum>::encode(const detail::WideSum& sum, Encoder& out) {
  out.varint(static_cast<uint64_t>(sum.value >> 64));
  out.varint(static_cast<uint64_t>(sum.value));
}

void Coder<detail::WideSum>::decode(Decoder& in, detail::WideSum& sum) {
  const __uint128_t high = in.varint();
  sum.value = static_cast<__int128_t>(high << 64 | in.varint());
}

}  // namespace millrace
