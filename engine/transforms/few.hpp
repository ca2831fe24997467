#pragma once

// GCC 12 cannot see that a small_vector which is inline is also short, and warns about its move constructor.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
#include <boost/container/small_vector.hpp>
#pragma GCC diagnostic pop

#include <algorithm>

namespace millrace::detail {

/// A vector for an accumulator, which holds its first few values inline: millions of keys then need no allocations.
template <class T>
using Few = boost::container::small_vector<T, std::clamp<size_t>(64 / sizeof(T), 1, 4)>;

}  // namespace millrace::detail
