// loop FILE THREADS OUTPUT: word count written by hand for this one job, as a measure of what the hardware allows.
//
// The hot loop counts runs of bytes that are ASCII letters or not ASCII at all. Only the distinct runs are decoded,
// at the end, and cut at what is not a letter.

#include <boost/unordered/unordered_flat_map.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utf8proc.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr size_t kInlineBytes = 24;
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kPadding = 128;

template <class T>
struct HugePages {
  using value_type = T;
  static constexpr std::align_val_t kPage{size_t{2} << 20};

  T* allocate(size_t count) {
    void* memory = operator new(count * sizeof(T), kPage);
    madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t) { operator delete(memory, kPage); }
  bool operator==(const HugePages&) const = default;
};

/// Words of up to kInlineBytes live in the slots of an open-addressed table.
class Counts {
 public:
  /// Counts the words between pairs of `edges`. kInlineBytes from each word's start must be readable.
  void add_all(const char* text, std::span<const uint32_t> edges) {
    std::array<Key, kBatch> keys;
    std::array<Slot*, kBatch> homes;
    std::array<uint32_t, kBatch> misses;
    for (size_t next = 0; next < edges.size();) {
      make_room();
      Slot* const slots = slots_.data();
      const size_t last = slots_.size() - 1;
      size_t size = 0;
      for (; size < kBatch && next < edges.size(); next += 2) {
        const std::string_view word(text + edges[next], edges[next + 1] - edges[next]);
        if (word.size() > kInlineBytes) [[unlikely]] {
          add(word, 1);
          continue;
        }
        const Key key = key_of(word);
        keys[size] = key;
        homes[size] = &slots[hash(key) & last];
        __builtin_prefetch(homes[size++]);
      }
      size_t missed = 0;
      for (size_t i = 0; i < size; ++i) {
        const bool hit = homes[i]->key == keys[i];
        homes[i]->count += hit;
        misses[missed] = i;
        missed += !hit;
      }
      for (size_t i = 0; i < missed; ++i) slot_of(keys[misses[i]]).count += 1;
    }
  }

  void add(std::string_view word, int64_t count) {
    if (word.size() > kInlineBytes) {
      long_words_[std::string(word)] += count;
      return;
    }
    Key key{};
    std::memcpy(&key, word.data(), word.size());
    make_room();
    slot_of(key).count += count;
  }

  void merge(const Counts& other) {
    while (slots_.size() < other.slots_.size()) grow();
    for (const Slot& slot : other.slots_) {
      make_room();
      if (slot.count != 0) slot_of(slot.key).count += slot.count;
    }
    for (const auto& [word, count] : other.long_words_) long_words_[word] += count;
  }

  /// Visits one of `parts` shares of the words.
  template <class Visit>
  void for_each(size_t part, size_t parts, Visit visit) const {
    for (size_t i = slots_.size() * part / parts; i < slots_.size() * (part + 1) / parts; ++i) {
      const auto* word = reinterpret_cast<const char*>(&slots_[i].key);
      if (slots_[i].count != 0) visit(std::string_view(word, strnlen(word, kInlineBytes)), slots_[i].count);
    }
    if (part != 0) return;
    for (const auto& [word, count] : long_words_) {
      if (count != 0) visit(word, count);
    }
  }

 private:
  static constexpr size_t kBatch = 512;

  struct Key {
    uint64_t a, b, c;
    bool operator==(const Key& other) const { return ((a ^ other.a) | (b ^ other.b) | (c ^ other.c)) == 0; }
  };
  struct alignas(32) Slot {
    Key key;
    int64_t count;
  };

  static Key key_of(std::string_view word) {
    static constexpr std::array<uint64_t, 6> kMasks{~0ULL, ~0ULL, ~0ULL, 0, 0, 0};
    const char* mask = reinterpret_cast<const char*>(kMasks.data()) + kInlineBytes - word.size();
    const auto part = [&](size_t at) {
      uint64_t bytes = 0, keep = 0;
      std::memcpy(&bytes, word.data() + at, 8);
      std::memcpy(&keep, mask + at, 8);
      return bytes & keep;
    };
    return {part(0), part(8), part(16)};
  }

  static uint64_t hash(const Key& key) {
    const auto product = __uint128_t{key.a ^ 0x9e3779b97f4a7c15} * (key.b ^ std::rotl(key.c, 29) ^ 0xd6e8feb86659fd93);
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }

  Slot& slot_of(const Key& key) {
    for (uint64_t at = hash(key);; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.key == key) return slot;
      if (slot.key.a == 0) {
        slot.key = key;
        ++used_;
        return slot;
      }
    }
  }

  void make_room() {
    if (used_ * 10 > slots_.size() * 7) grow();
  }

  void grow() {
    const auto old = std::exchange(slots_, decltype(slots_)(slots_.size() * 4));
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.count != 0) slot_of(slot.key).count = slot.count;
    }
  }

  std::vector<Slot, HugePages<Slot>> slots_{size_t{1} << 18};
  size_t used_ = 0;
  boost::unordered_flat_map<std::string, int64_t> long_words_;
};

bool in_run(uint8_t byte) { return (static_cast<uint8_t>((byte | 0x20) - 'a') < 26) | (byte >= 0x80); }

/// One bit for each of 64 bytes. The compiler turns the first loop into vector instructions.
uint64_t run_mask(const char* bytes) {
  std::array<uint8_t, 64> flags;
  for (size_t i = 0; i < 64; ++i) flags[i] = in_run(bytes[i]);
  const auto groups = std::bit_cast<std::array<uint64_t, 8>>(flags);
  uint64_t mask = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) mask |= (groups[i] * 0x0102040810204080 >> 56) << (8 * i);
  return mask;
}

/// Counts the runs of the file that start in [begin, end).
void count_runs(int file, off_t begin, off_t end, Counts& counts) {
  std::vector<char> text(kChunkBytes + kPadding);
  std::vector<uint32_t> edges(kChunkBytes + kPadding);
  for (off_t offset = begin > 0 ? begin - 1 : 0; offset < end;) {
    const ssize_t got = pread(file, text.data(), kChunkBytes, offset);
    if (got <= 0) throw std::runtime_error("cannot read the input");
    auto size = static_cast<size_t>(got);
    while (got == kChunkBytes && size > 0 && in_run(text[size - 1])) --size;
    if (size == 0) throw std::runtime_error("a word is too long");
    std::memset(&text[size], 0, kPadding);

    size_t found = 0;
    uint64_t carry = 0;
    for (size_t block = 0; block <= size; block += 64) {
      const uint64_t mask = run_mask(&text[block]);
      for (uint64_t flips = mask ^ (mask << 1 | carry); flips != 0; flips &= flips - 1) {
        edges[found++] = block + std::countr_zero(flips);
      }
      carry = mask >> 63;
    }
    const size_t first = found > 0 && offset + edges[0] < begin ? 2 : 0;
    while (found > first && offset + edges[found - 2] >= end) found -= 2;
    counts.add_all(text.data(), std::span(edges).subspan(first, found - first));
    offset += static_cast<off_t>(size);
  }
}

/// Where the first character that is no letter starts and stops. Both are the run's end if there is none.
std::pair<size_t, size_t> first_gap(std::string_view run) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(run.data());
  for (size_t at = 0; at < run.size();) {
    if (bytes[at] < 0x80) {
      ++at;
      continue;
    }
    int32_t code = 0;
    const auto width = std::max<ssize_t>(1, utf8proc_iterate(bytes + at, static_cast<ssize_t>(run.size() - at), &code));
    const utf8proc_category_t category = utf8proc_category(code);
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LO) return {at, at + width};
    at += width;
  }
  return {run.size(), run.size()};
}

/// Moves the count of each run that is more than a word to the words in it.
void cut_runs(Counts& counts) {
  std::vector<std::pair<std::string, int64_t>> mixed;
  counts.for_each(0, 1, [&](std::string_view run, int64_t count) {
    if (first_gap(run).first < run.size()) mixed.emplace_back(run, count);
  });
  for (const auto& [run, count] : mixed) {
    counts.add(run, -count);
    for (std::string_view rest = run; !rest.empty();) {
      const auto [start, stop] = first_gap(rest);
      if (start > 0) counts.add(rest.substr(0, start), count);
      rest.remove_prefix(stop);
    }
  }
}

template <class Work>
void in_parallel(int threads, Work work) {
  std::vector<std::jthread> workers(threads);
  for (int i = 0; i < threads; ++i) workers[i] = std::jthread(work, i);
}

}  // namespace

int main(int argc, char** argv) {
  const int file = argc == 4 ? open(argv[1], O_RDONLY) : -1;
  std::FILE* output = file < 0 ? nullptr : std::fopen(argv[3], "w");
  if (output == nullptr) {
    std::fputs("usage: loop FILE THREADS OUTPUT\n", stderr);
    return 2;
  }
  const off_t size = lseek(file, 0, SEEK_END);
  const int threads = std::stoi(argv[2]);
  std::vector<Counts> counts(threads);
  in_parallel(threads, [&](int i) {
    count_runs(file, size * i / threads, size * (i + 1) / threads, counts[i]);
    cut_runs(counts[i]);
  });
  for (int i = 1; i < threads; ++i) counts[0].merge(counts[i]);
  in_parallel(threads, [&](int i) {
    std::string text;
    counts[0].for_each(i, threads, [&](std::string_view word, int64_t count) {
      text.append(word).append(": ").append(fmt::format_int(count).c_str()).push_back('\n');
    });
    std::fwrite(text.data(), 1, text.size(), output);
  });
  return std::ferror(output) == 0 && std::fclose(output) == 0 ? 0 : 1;
}
