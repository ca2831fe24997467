#include <millrace/connectors/text/shard_names.hpp>

#include <fmt/core.h>

#include <utility>

namespace millrace {
namespace {

bool strip(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

bool strip_digits(std::string_view& text, size_t fewest, size_t most) {
  const size_t count = text.size() - (text.find_last_not_of("0123456789") + 1);
  text.remove_suffix(count);
  return count >= fewest && count <= most;
}

}  // namespace

ShardNames::ShardNames(std::string prefix, const FileWriteOptions& options, bool is_bounded)
    : prefix_(std::move(prefix)),
      suffix_(options.suffix),
      shards_(options.shards),
      numbers_shards_(options.numbers_shards),
      is_windowed_(options.is_windowed),
      is_rolling_(!is_bounded && !is_windowed_) {
  if (is_rolling_) prefix_ += prefix_.ends_with('/') ? "at-" : "-at-";
  const Compression named =
      compression_named_by(numbers_shards_ || is_windowed_ || is_rolling_ ? suffix_ : prefix_ + suffix_);
  compression_ = options.compression.value_or(named);
  if (compression_ != named) suffix_ += suffix_of(compression_);
}

std::string ShardNames::path(const Window& window, const PaneInfo& pane, size_t shard) const {
  std::string path = stem(window);
  if (is_windowed_) {
    path += fmt::format("-pane-{}{}{}", pane.index, pane.timing == PaneInfo::Timing::late ? "-late" : "",
                        pane.is_last ? "-last" : "");
  } else if (is_rolling_) {
    std::string time = to_string(Timestamp::from_millis(pane.index));
    std::erase_if(time, [](char c) { return c == ':' || c == '-'; });
    path += time;
  }
  return path + ending(shard);
}

std::string ShardNames::label(const Window& window, size_t shard) const {
  return is_rolling_ ? prefix_ + "*" + ending(shard) : path(window, PaneInfo::only(), shard);
}

std::string ShardNames::identity() const {
  ShardNames one_shard = *this;
  one_shard.shards_ = 1;
  return one_shard.label(Window::global(), 0);
}

std::vector<std::string> ShardNames::prefixes() const {
  if (is_rolling_) return {prefix_};
  if (is_windowed_) return {stem(Window::global()) + "-pane-", prefix_ + "####-##-##T##:##:##.###Z-"};
  return {prefix_ + (numbers_shards_ ? "-#####-of-#####" : "") + suffix_};
}

std::string ShardNames::ending(size_t shard) const {
  return numbers_shards_ ? fmt::format("-{:05}-of-{:05}{}", shard, shards_, suffix_) : suffix_;
}

std::string ShardNames::stem(const Window& window) const {
  if (!is_windowed_) return prefix_;
  return prefix_ + (window.is_global() ? "GlobalWindow" : to_string(window.start) + "-" + to_string(window.end));
}

std::optional<std::string_view> ShardNames::stem_of(std::string_view path) const {
  if (!strip(path, suffix_)) return std::nullopt;
  if (numbers_shards_ &&
      !(strip_digits(path, 5, 5) && strip(path, "-of-") && strip_digits(path, 5, 5) && strip(path, "-"))) {
    return std::nullopt;
  }
  if (!is_windowed_) return path;
  strip(path, "-last");
  strip(path, "-late");
  return strip_digits(path, 1, 19) && strip(path, "-pane-") ? std::optional(path) : std::nullopt;
}

}  // namespace millrace
