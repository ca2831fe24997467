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
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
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

/// Words of up to kInlineBytes live in the slots of an open-addressed table, and are looked up in batches.
class Counts {
 public:
  /// kInlineBytes from the word's start must be readable.
  [[gnu::always_inline]] void add(const char* word, size_t size, uint64_t count) {
    if (size > kInlineBytes) return add_long({word, size}, count);
    static constexpr auto kMasks = [] {
      std::array<uint8_t, 2 * kInlineBytes> masks{};
      for (size_t i = 0; i < kInlineBytes; ++i) masks[i] = 0xff;
      return masks;
    }();
    Key key, mask;
    std::memcpy(&key, word, kInlineBytes);
    std::memcpy(&mask, &kMasks[kInlineBytes - size], kInlineBytes);
    key = {key.a & mask.a, key.b & mask.b, key.c & mask.c};
    const uint64_t at = hash(key);
    __builtin_prefetch(&slots_[at & (slots_.size() - 1)]);
    batch_[batched_] = {key, count};
    hashes_[batched_] = at;
    if (++batched_ == batch_.size()) flush();
  }

  /// The words that `visit` gets are padded as add() needs.
  template <class Visit>
  void for_each(Visit visit) {
    flush();
    for (const Slot& slot : slots_) {
      const auto* word = reinterpret_cast<const char*>(&slot.key);
      if (slot.count != 0) visit(std::string_view(word, strnlen(word, kInlineBytes)), slot.count);
    }
    for (const auto& [word, count] : long_words_) visit(word, count);
  }

 private:
  struct Key {
    uint64_t a, b, c;
    bool operator==(const Key& other) const { return ((a ^ other.a) | (b ^ other.b) | (c ^ other.c)) == 0; }
  };
  struct alignas(32) Slot {
    Key key;
    uint64_t count;
  };

  static uint64_t hash(const Key& key) {
    const auto product = __uint128_t{key.a ^ 0x9e3779b97f4a7c15} * (key.b ^ std::rotl(key.c, 29) ^ 0xd6e8feb86659fd93);
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }

  [[gnu::noinline]] void add_long(std::string_view word, uint64_t count) { long_words_[std::string(word)] += count; }

  void insert(const Slot& item, uint64_t at) {
    for (;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.key == item.key) {
        slot.count += item.count;
        return;
      }
      if (slot.count == 0) {
        slot = item;
        ++used_;
        return;
      }
    }
  }

  void flush() {
    for (size_t i = 0; i < batched_; ++i) insert(batch_[i], hashes_[i]);
    batched_ = 0;
    if (used_ * 5 < slots_.size() * 3) return;
    std::vector<Slot, HugePages<Slot>> old(slots_.size() * 4);
    old.swap(slots_);
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.count != 0) insert(slot, hash(slot.key));
    }
  }

  std::vector<Slot, HugePages<Slot>> slots_{4096};
  size_t used_ = 0;
  std::array<Slot, 256> batch_;
  std::array<uint64_t, 256> hashes_;
  size_t batched_ = 0;
  boost::unordered_flat_map<std::string, uint64_t> long_words_;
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
    for (size_t i = 0; i < found && offset + edges[i] < end; i += 2) {
      if (offset + edges[i] >= begin) counts.add(&text[edges[i]], edges[i + 1] - edges[i], 1);
    }
    offset += static_cast<off_t>(size);
  }
}

void add_words_of(std::string_view run, uint64_t count, Counts& words) {
  size_t start = 0;
  for (size_t at = 0; at <= run.size();) {
    if (at < run.size() && static_cast<uint8_t>(run[at]) < 0x80) {
      ++at;
      continue;
    }
    int32_t code = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(run.data()) + at;
    const auto width = std::max<ssize_t>(1, utf8proc_iterate(bytes, static_cast<ssize_t>(run.size() - at), &code));
    const utf8proc_category_t category = utf8proc_category(code);
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LO) {
      if (at > start) {
        std::array<char, kInlineBytes> padded{};
        run.copy(padded.data(), std::min(at - start, kInlineBytes), start);
        words.add(at - start > kInlineBytes ? &run[start] : padded.data(), at - start, count);
      }
      start = at + width;
    }
    at += width;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int file = argc == 4 ? open(argv[1], O_RDONLY) : -1;
  if (file < 0) {
    std::fputs("usage: loop FILE THREADS OUTPUT\n", stderr);
    return 2;
  }
  const off_t size = lseek(file, 0, SEEK_END);
  const int threads = std::stoi(argv[2]);
  std::vector<Counts> words(threads);
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) {
      workers.emplace_back([&, i] {
        Counts runs;
        count_runs(file, size * i / threads, size * (i + 1) / threads, runs);
        runs.for_each([&](std::string_view run, uint64_t count) { add_words_of(run, count, words[i]); });
      });
    }
  }
  for (int i = 1; i < threads; ++i) {
    words[i].for_each([&](std::string_view word, uint64_t count) { words[0].add(word.data(), word.size(), count); });
  }
  std::string text;
  words[0].for_each([&](std::string_view word, uint64_t count) {
    text.append(word).append(": ").append(fmt::format_int(count).c_str()).push_back('\n');
  });
  std::FILE* output = std::fopen(argv[3], "w");
  return output != nullptr && std::fputs(text.c_str(), output) >= 0 && std::fclose(output) == 0 ? 0 : 1;
}
