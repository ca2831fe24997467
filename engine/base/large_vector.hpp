#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {
void* allocate_large(size_t bytes);
void free_large(void* memory, size_t bytes) noexcept;
}  // namespace detail

/// Puts large arrays on huge pages, which spares random access most of its TLB misses and page faults. Unlike
/// std::allocator, it leaves new elements of a trivial type uninitialised.
template <class T>
struct LargeAllocator {
  static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  using value_type = T;

  LargeAllocator() = default;
  template <class U>
  LargeAllocator(const LargeAllocator<U>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  T* allocate(size_t count) { return static_cast<T*>(detail::allocate_large(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) noexcept { detail::free_large(memory, count * sizeof(T)); }
  template <class U>
  void construct(U* at) {
    ::new (static_cast<void*>(at)) U;
  }
  bool operator==(const LargeAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace millrace
