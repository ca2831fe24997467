#pragma once

#include <millrace/engine/schema/row.hpp>

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <map>
#include <random>

namespace samples {

BOOST_DEFINE_ENUM_CLASS(Status, open, paid)

struct Point {
  int x = 0;
  int y = 0;
  bool operator==(const Point&) const = default;
};
BOOST_DESCRIBE_STRUCT(Point, (), (x, y))

/// One field of every sort.
struct Mixed {
  std::string text;
  std::optional<std::string> note;
  int64_t big = 0;
  uint64_t huge = 0;
  std::optional<int8_t> small;
  double real = 0;
  float single = 0;
  bool flag = false;
  Status status{};
  mr::Bytes bytes;
  mr::Decimal price;
  mr::Date day;
  mr::TimeOfDay time;
  mr::Instant instant;
  std::vector<std::optional<Point>> points;
  std::map<int, std::string> names;
  std::pair<bool, std::string> pair;
  bool operator==(const Mixed&) const = default;
};
BOOST_DESCRIBE_STRUCT(Mixed, (),
                      (text, note, big, huge, small, real, single, flag, status, bytes, price, day, time, instant,
                       points, names, pair))

inline std::string awkward_text(std::mt19937_64& random) {
  static const std::vector<std::string> pieces{"a",   "plain words", " ",    ",", ";",  "|",  "\t",   "\"",  "\"\"",
                                               "\n",  "\r",          "\r\n", "'", "=",  "-",  "+",    "@",   "1",
                                               "\\N", "\\",          "null", "é", "光", "😀", {'\0'}, "\x1f"};
  std::string text;
  for (auto count = random() % 5; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

inline Mixed random_mixed(std::mt19937_64& random) {
  const auto any = [&] { return static_cast<int64_t>(random()) >> random() % 64; };
  const auto finite = [](auto real) { return std::isnan(real) ? -INFINITY : real; };
  Mixed value{.text = awkward_text(random),
              .big = any(),
              .huge = random(),
              .real = finite(std::bit_cast<double>(random())),
              .single = finite(std::bit_cast<float>(static_cast<uint32_t>(random()))),
              .flag = random() % 2 == 0,
              .status = static_cast<Status>(random() % 3),
              .bytes = {awkward_text(random) + "\xfb\xff"},
              .price = {any(), static_cast<int>(random() % 50) - 5},
              .day = mr::Date(std::chrono::days(any() >> 32)),
              .time = {std::chrono::nanoseconds(random() % 86'400'000'000'000)},
              .instant = mr::Instant(std::chrono::microseconds(any())),
              .pair = {true, awkward_text(random)}};
  if (random() % 2 == 0) value.note = awkward_text(random);
  if (random() % 2 == 0) value.small = static_cast<int8_t>(random());
  if (random() % 2 == 0) value.points = {Point{1, -2}, std::nullopt};
  if (random() % 2 == 0) value.names = {{-1, awkward_text(random)}, {2, ""}};
  return value;
}

/// The text of the Error that `action` throws.
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const mr::Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace samples
