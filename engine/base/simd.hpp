#pragma once

// Chooses among the builds of a Highway kernel. Include this before any header of Highway, and only in a source file.
//
// HWY_EXPORT and HWY_DYNAMIC_DISPATCH would link libhwy, which spends 3 ms calibrating a timer whenever it is loaded.

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS HWY_SSSE3
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <vector>

/// The builds of `function` that this processor can run, fastest first. There is at least one.
#define MILLRACE_SIMD_BUILDS(function)                                  \
  ::millrace::simd::runnable<decltype(&HWY_STATIC_DISPATCH(function))>( \
      HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), &HWY_STATIC_DISPATCH(function))

namespace millrace::simd {

template <class Function>
std::vector<Function> runnable([[maybe_unused]] Function avx512, [[maybe_unused]] Function avx2,
                               [[maybe_unused]] Function sse4, Function baseline) {
  std::vector<Function> builds;
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool has_sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
  const bool has_avx2 = has_sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq");
  if (has_avx512 && avx512 != nullptr) builds.push_back(avx512);
  if (has_avx2 && avx2 != nullptr) builds.push_back(avx2);
  if (has_sse4 && sse4 != nullptr) builds.push_back(sse4);
#endif
  builds.push_back(baseline);
  return builds;
}

}  // namespace millrace::simd
