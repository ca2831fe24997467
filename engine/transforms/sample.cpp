#include <millrace/engine/transforms/sample.hpp>

#include <random>

namespace millrace::detail {

uint64_t random_lot() {
  // A counter, scrambled by one wide multiplication: about a nanosecond, where std::mt19937_64 takes several.
  constexpr uint64_t kStride = 0x9E3779B97F4A7C15;
  constexpr uint64_t kMask = 0xD1B54A32D192ED03;
  thread_local uint64_t state = [] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }();
  state += kStride;
  const __uint128_t product = __uint128_t{state} * (state ^ kMask);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

}  // namespace millrace::detail
