#pragma once

#include <millrace/engine/text/pattern.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace millrace {
namespace detail {

class CharClass;

/// A place in a list of texts, and the pieces found just before it.
struct SplitState {
  /// A round of splitting stops once it has this many edges, or has finished kMaxTexts.
  static constexpr std::size_t kEnough = 1024;
  static constexpr std::size_t kMaxTexts = 256;
  /// Adjoining texts of up to this many bytes are split as one, whatever their number of edges.
  static constexpr std::size_t kMaxRun = 3072;
  static constexpr std::size_t kOvershoot = 128;

  const std::string_view* text;
  const std::string_view* end;
  std::size_t offset = 0;  // In *text: its start, or an edge.
  std::uintptr_t base = 0;
  std::size_t edge_count = 0;
  /// The start and the stop of each piece, as distances from `base`.
  std::array<std::uint32_t, kMaxRun + kOvershoot> edges;
  std::size_t text_count = 0;
  std::array<std::uint32_t, kMaxTexts> text_ends;

  explicit SplitState(std::span<const std::string_view> texts) : text(texts.data()), end(text + texts.size()) {}
};

/// Finds the next pieces. Returns false if it stopped at a text that it leaves to the pattern.
using SplitKernel = bool (*)(const CharClass&, SplitState&);
/// Those that this processor can run, fastest first.
std::vector<SplitKernel> split_kernels();

}  // namespace detail

/// Cuts text at each match of a delimiter pattern and gives the pieces that are not empty, as views into the text.
/// A delimiter that is one character or one class, with or without `+`, is found with vector instructions.
/// Immutable and cheap to copy: build it once, and use it from any number of threads.
class Tokenizer {
 public:
  class Pieces;

  /// Throws PatternError.
  explicit Tokenizer(std::string_view delimiter);
  /// With a chosen kernel, so that each can be tested.
  Tokenizer(std::string_view delimiter, detail::SplitKernel kernel);

  const Pattern& delimiter() const { return delimiter_; }
  bool is_one_class() const { return members_ != nullptr; }

  /// Calls `callback` with each piece, in order; it may be an Output<std::string>. Throws BadRecord where the pattern
  /// would.
  template <std::invocable<std::string_view> Callback>
  void split(std::string_view text, Callback&& callback) const;

 private:
  Pattern delimiter_;
  detail::SplitKernel kernel_;
  std::shared_ptr<const detail::CharClass> members_;
};

/// One pass over the pieces of many texts, some hundreds at a time. It borrows the tokenizer and the texts.
/// Where a text starts up to four bytes after the one before it, as the lines of a file do, it reads those bytes too.
class Tokenizer::Pieces {
 public:
  Pieces(const Tokenizer& tokenizer, std::span<const std::string_view> texts) : tokenizer_(tokenizer), state_(texts) {}

  /// Replaces the pieces in hand with the next ones, which may be none. Returns false once all texts are done.
  bool next() {
    if (state_.text == state_.end) return false;
    state_.edge_count = 0;
    state_.text_count = 0;
    if (needs_pattern_ || !tokenizer_.members_) {
      next_by_pattern();
    } else {
      needs_pattern_ = !tokenizer_.kernel_(*tokenizer_.members_, state_);
    }
    std::fill_n(&state_.edges[state_.edge_count], 2 * kGroup, 0);  // What copy_to() reads past the end.
    return true;
  }

  std::size_t size() const { return state_.edge_count / 2; }
  std::string_view operator[](std::size_t i) const {
    const std::uint32_t start = state_.edges[2 * i];
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the texts need not be parts of one object.
    return {reinterpret_cast<const char*>(state_.base + start), state_.edges[2 * i + 1] - start};
  }
  /// Writes size() views, and empty ones after them within room(), so that few branches depend on their number.
  void copy_to(std::string_view* views) const;
  std::size_t room() const { return size() + kGroup; }
  /// For each text that the last call to next() finished, the number of pieces in hand up to its end.
  std::span<const std::uint32_t> text_ends() const { return {state_.text_ends.data(), state_.text_count}; }

 private:
  static constexpr std::size_t kGroup = 16;

  void next_by_pattern();

  const Tokenizer& tokenizer_;
  bool needs_pattern_ = false;
  std::unique_ptr<Matches> unfinished_;  // The search of a text that has more pieces than one round holds.
  detail::SplitState state_;
};

template <std::invocable<std::string_view> Callback>
void Tokenizer::split(std::string_view text, Callback&& callback) const {
  for (Pieces pieces(*this, {&text, 1}); pieces.next();) {
    if constexpr (requires { callback.take_pieces(text, pieces); }) {
      callback.take_pieces(text, pieces);
    } else {
      for (std::size_t i = 0, count = pieces.size(); i < count; ++i) callback(pieces[i]);
    }
  }
}

}  // namespace millrace
