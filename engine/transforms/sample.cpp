#include <millrace/engine/transforms/sample.hpp>

#include <random>

namespace millrace::detail {
namespace {

uint64_t random_word() {
  // A counter, scrambled by one wide multiplication.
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

}  // namespace

uint64_t random_below(uint64_t limit) { return static_cast<uint64_t>((__uint128_t{random_word()} * limit) >> 64); }

size_t draws_from_first(size_t draws, uint64_t first, uint64_t second) {
  size_t taken = 0;
  for (size_t drawn = 0; drawn < draws; ++drawn) {
    if (random_below(first + second - drawn) < first - taken) ++taken;
  }
  return taken;
}

}  // namespace millrace::detail
