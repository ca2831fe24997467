#pragma once

#include <millrace/engine/schema/byte_search.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <bit>

/// The commonest spellings of numbers and times, read in a reader's own loop. kPadding readable bytes follow all text
/// given here. What these decline, read_scalar() takes or refuses; what they take, it would read the same way.
namespace millrace::usual {

static_assert(std::endian::native == std::endian::little);

/// Has a high bit in the first byte that is no digit, and none before it.
[[gnu::always_inline]] inline uint64_t non_digits(uint64_t bytes) {
  const uint64_t values = bytes ^ ('0' * word::kOnes);
  return ((values + (0x76 * word::kOnes)) | values) & word::kHighBits;
}

/// The number of digits at `at`, up to 8.
[[gnu::always_inline]] inline size_t count_digits(const char* at) {
  return static_cast<size_t>(std::countr_zero(non_digits(Layout::load<uint64_t>(at)))) / 8;
}

/// Of 1 to 8 digits.
[[gnu::always_inline]] inline uint64_t value_of(const char* at, size_t count) {
  uint64_t digits = (Layout::load<uint64_t>(at) << (64 - (8 * count))) & (0x0F * word::kOnes);
  digits = (digits * 2561 >> 8) & 0x00FF'00FF'00FF'00FF;
  digits = (digits * 6'553'601 >> 16) & 0x0000'FFFF'0000'FFFF;
  return digits * 42'949'672'960'001 >> 32;
}

inline constexpr std::array<uint64_t, 10> kTens{1,       10,        100,        1000,        10'000,
                                                100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

/// Appends 1 to 16 digits to `number`.
[[gnu::always_inline]] inline bool append_digits(const char* at, size_t count, uint64_t& number) {
  if (count - 1 >= 16) return false;
  if (count > 8) {
    if (count_digits(at) < 8) return false;
    number = (number * kTens[8]) + value_of(at, 8);
    at += 8;
    count -= 8;
  }
  number = (number * kTens[count]) + value_of(at, count);
  return count_digits(at) >= count;
}

/// Up to 16 digits, without a leading zero.
[[gnu::always_inline]] inline bool read_integer(std::string_view text, int64_t& number) {
  const size_t sign = *text.data() == '-' ? 1 : 0;
  const char* const digits = text.data() + sign;
  uint64_t magnitude = 0;
  if (!append_digits(digits, text.size() - sign, magnitude) || (*digits == '0' && text.size() > 1)) return false;
  number = sign != 0 ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
  return true;
}

/// Up to 7 digits before the point and 8 after it. Both sides of the division are then exact, so it rounds rightly.
[[gnu::always_inline]] inline bool read_real(std::string_view text, double& number) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const size_t whole = std::min(count_digits(text.data()), text.size());
  if (whole - 1 >= 7 || (text[0] == '0' && whole > 1)) return false;
  uint64_t digits = value_of(text.data(), whole);
  size_t fraction = 0;
  if (whole < text.size()) {
    fraction = text.size() - whole - 1;
    if (text[whole] != '.' || fraction > 8 || !append_digits(text.data() + whole + 1, fraction, digits)) return false;
  }
  number =
      static_cast<double>(static_cast<int64_t>(digits)) / static_cast<double>(static_cast<int64_t>(kTens[fraction]));
  number = is_negative ? -number : number;
  return true;
}

/// Reads the timestamps of one column. Of one in the same minute as the one before, it reads only the seconds.
class Times {
 public:
  /// 2024-01-31T13:05:09 or the same with a space, perhaps with a fraction, and with a Z unless `is_utc`.
  [[gnu::always_inline]] bool read(std::string_view text, bool is_utc, int64_t& micros) {
    constexpr size_t kSeconds = std::string_view("2024-01-31T13:05:09").size();
    const bool has_mark = text.ends_with('Z');
    const size_t size = text.size() - (has_mark ? 1 : 0);
    const char* const at = text.data();
    if (size < kSeconds || !(has_mark || is_utc)) return false;
    if (std::memcmp(at, minute_text_.data(), minute_text_.size()) != 0 && !read_minute(at)) return false;
    const auto tens = static_cast<uint8_t>(at[17] - '0');
    const auto ones = static_cast<uint8_t>(at[18] - '0');
    if (at[16] != ':' || tens > 5 || ones > 9) return false;
    micros = (minute_ + (tens * 10) + ones) * 1'000'000;
    if (size == kSeconds) return true;
    const size_t count = size - kSeconds - 1;
    uint64_t fraction = 0;
    if (at[kSeconds] != '.' || count > 9 || !append_digits(at + kSeconds + 1, count, fraction)) return false;
    micros += static_cast<int64_t>(fraction * kTens[9 - count] / 1000);
    return true;
  }

 private:
  bool read_minute(const char* at);

  std::array<char, 16> minute_text_{'1', '9', '7', '0', '-', '0', '1', '-', '0', '1', 'T', '0', '0', ':', '0', '0'};
  int64_t minute_ = 0;
};

/// Reads the values of one field. Used by one thread at a time. Borrows the layout.
class FieldReader {
 public:
  /// Without `takes_points`, a point may be something other than the decimal mark.
  FieldReader(const Layout& layout, const TextRules& rules, bool takes_points);

  /// Overwrites `slot`, or returns false and may have spoilt it.
  [[gnu::always_inline]] bool read(std::string_view text, void* slot) {
    int64_t count = 0;
    if (form_ == Form::integer) return read_integer(text, count) && store(count, slot);
    if (form_ == Form::timestamp) return times_.read(text, is_utc_, count) && store(in_ticks(count), slot);
    double number = 0;
    if (form_ != Form::real || !read_real(text, number)) return false;
    Layout::store(number, layout_->open(slot));
    return true;
  }

 private:
  enum class Form : uint8_t { other, integer, real, timestamp };

  [[gnu::always_inline]] bool store(int64_t count, void* slot) const {
    if (!is_whole_cell_) return layout_->store_count(count, layout_->open(slot));
    Layout::store(Cell::of_integer(count), slot);
    return true;
  }
  int64_t in_ticks(int64_t micros) const { return counts_millis_ ? (micros - (micros < 0 ? 999 : 0)) / 1000 : micros; }

  const Layout* layout_;
  Form form_ = Form::other;
  bool is_whole_cell_;
  bool is_utc_;
  bool counts_millis_ = false;
  Times times_;
};

}  // namespace millrace::usual
