#include <millrace/engine/text/char_class.hpp>
#include <millrace/engine/text/tokenizer.hpp>

#include <utility>

namespace millrace {
namespace {

/// Adds the pieces of the current text. Returns false if there is no room for them all.
bool add_pieces(Matches& delimiters, detail::SplitState& state) {
  while (state.edge_count < detail::SplitState::kEnough) {
    const Match& delimiter = delimiters.next();
    const std::size_t stop = delimiter ? delimiter.start() : state.text->size();
    if (stop > state.offset) {
      state.edges[state.edge_count++] = static_cast<std::uint32_t>(state.offset);
      state.edges[state.edge_count++] = static_cast<std::uint32_t>(stop);
    }
    if (!delimiter) return true;
    state.offset = delimiter.stop();
  }
  return false;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view delimiter) : Tokenizer(delimiter, detail::split_kernels().front()) {}

Tokenizer::Tokenizer(std::string_view delimiter, detail::SplitKernel kernel) : delimiter_(delimiter), kernel_(kernel) {
  if (detail::CharClass::describes(delimiter_)) {
    members_ = std::make_shared<detail::CharClass>(delimiter_);
  }
}

void Tokenizer::Pieces::copy_to(std::string_view* __restrict views) const {
  std::size_t first = 0;
  do {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kGroup; ++i) views[first + i] = (*this)[first + i];
    first += kGroup;
  } while (first < size());
}

void Tokenizer::Pieces::next_by_pattern() {
  state_.base = reinterpret_cast<std::uintptr_t>(state_.text->data());
  if (unfinished_) {
    if (!add_pieces(*unfinished_, state_)) return;
    unfinished_.reset();
  } else if (Matches found = tokenizer_.delimiter_.find_all(*state_.text, state_.offset); !add_pieces(found, state_)) {
    unfinished_ = std::make_unique<Matches>(std::move(found));
    return;
  }
  state_.text_ends[state_.text_count++] = static_cast<std::uint32_t>(size());
  ++state_.text;
  state_.offset = 0;
  needs_pattern_ = false;
}

}  // namespace millrace
