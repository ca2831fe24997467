#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/characters.hpp>
#include <millrace/engine/sql/functions/items.hpp>

#include <algorithm>

// Functions that find, replace and split at plain text.

namespace millrace::sql {

namespace {

using enum TypeId;

Cell position(const Arguments& in) {
  const std::string_view text = in.text(1);
  size_t from = 0;
  if (in.size() > 2) {
    if (in.integer(2) < 1) refuse("positions count from 1");
    if (in[2].low - 1 > count_characters(text)) return count_cell(0);
    from = offset_of_character(text, in.integer(2) - 1);
  }
  const size_t at = find_text(text, in.text(0), from);
  return count_cell(at == kNowhere ? 0 : 1 + count_characters(text.substr(0, at)));
}

Cell starts_with(Cell text, Cell part) { return boolean_cell(text.text().starts_with(part.text())); }
Cell ends_with(Cell text, Cell part) { return boolean_cell(text.text().ends_with(part.text())); }
Cell contains(Cell text, Cell part) { return boolean_cell(find_text(text.text(), part.text()) != kNowhere); }

Cell replace(const Arguments& in) {
  const std::string_view text = in.text(0);
  const std::string_view from = in.text(1);
  if (from.empty()) return in[0];
  Occurrences occurrences(text, from);
  size_t at = occurrences.next();
  if (at == kNowhere) return in[0];
  Encoder& out = in.scratch();
  size_t copied = 0;
  for (; at != kNowhere; at = occurrences.next()) {
    out.raw(text.substr(copied, at - copied));
    out.raw(in.text(2));
    check_size(out.size());
    copied = at + from.size();
  }
  out.raw(text.substr(copied));
  return in.keep(out.view());
}

/// TRANSLATE's characters, sorted, each with its first position.
class Alphabet {
 public:
  explicit Alphabet(std::string_view source) : bytes_(source.begin(), source.end()) {
    const std::string_view text(bytes_.data(), bytes_.size());
    for (size_t at = 0; at < text.size(); at = next_character(text, at)) {
      in_order_.push_back(text.substr(at, next_character(text, at) - at));
      sorted_.emplace_back(in_order_.back(), sorted_.size());
    }
    std::sort(sorted_.begin(), sorted_.end());
  }

  size_t position_of(std::string_view character) const {
    const auto found = std::lower_bound(sorted_.begin(), sorted_.end(), std::pair(character, size_t{0}));
    return found != sorted_.end() && found->first == character ? found->second : kNowhere;
  }
  std::string_view at(size_t position) const { return position < in_order_.size() ? in_order_[position] : ""; }

 private:
  /// The characters lie here, since it outlives the row that named it.
  std::vector<char> bytes_;
  std::vector<std::string_view> in_order_;
  std::vector<std::pair<std::string_view, size_t>> sorted_;
};

class Translate {
 public:
  Cell operator()(const Arguments& in) {
    const std::string_view text = in.text(0);
    const Alphabet& from = from_.get(in);
    const Alphabet& to = to_.get(in);
    Encoder& out = in.scratch();
    for (size_t at = 0, end = 0; at < text.size(); at = end) {
      end = next_character(text, at);
      const size_t position = from.position_of(text.substr(at, end - at));
      out.raw(position == kNowhere ? text.substr(at, end - at) : to.at(position));
    }
    return in.keep(out.view());
  }

 private:
  Prepared<Alphabet, 1> from_;
  Prepared<Alphabet, 2> to_;
};

/// The pieces of a text between delimiters. An empty delimiter makes it one piece.
class Pieces {
 public:
  Pieces(std::string_view text, std::string_view delimiter)
      : text_(text), gap_(delimiter.size()), delimiters_(text, delimiter) {}

  /// NULL after the last.
  Cell next() {
    if (start_ == kNowhere) return Cell::null();
    const size_t end = gap_ == 0 ? kNowhere : delimiters_.next();
    const Cell piece = Cell::of_text({text_.data() + start_, std::min(end, text_.size()) - start_});
    start_ = end == kNowhere ? end : end + gap_;
    return piece;
  }

  Cell after_skipping(int64_t count) {
    if (count < 0) return Cell::null();
    for (; count > 0 && start_ != kNowhere; --count) next();
    return next();
  }

 private:
  std::string_view text_;
  size_t gap_;
  Occurrences delimiters_;
  size_t start_ = 0;
};

Cell split_index(const Arguments& in) { return Pieces(in.text(0), in.text(1)).after_skipping(in.integer(2)); }

Cell split_part(const Arguments& in) {
  int64_t index = in.integer(2);
  if (index < 0) {
    for (Pieces pieces(in.text(0), in.text(1)); !pieces.next().is_null();) ++index;
  } else {
    --index;
  }
  const Cell piece = Pieces(in.text(0), in.text(1)).after_skipping(index);
  return piece.is_null() ? Cell::of_text(in.text(0).substr(0, 0)) : piece;
}

struct Split : ItemList {
  Cell operator()(const Arguments& in) {
    clear();
    Pieces pieces(in.text(0), in.text_or(1, ","));
    for (Cell piece = pieces.next(); !piece.is_null(); piece = pieces.next()) add(piece);
    return keep(in);
  }
};

struct TextToMap : ItemList {
  Cell operator()(const Arguments& in) {
    clear();
    const std::string_view mark = in.text_or(2, "=");
    Pieces pieces(in.text(0), in.text_or(1, ","));
    for (Cell piece = pieces.next(); !piece.is_null(); piece = pieces.next()) {
      const std::string_view entry = piece.text();
      if (entry.empty()) continue;
      const size_t at = find_text(entry, mark);
      add(Cell::of_text(entry.substr(0, at)));
      add(at == kNowhere ? Cell::null() : Cell::of_text(entry.substr(at + mark.size())));
    }
    return keep_as_map(in);
  }
};

ExprPtr resolve_text_first(std::string_view /*name*/, Exprs& args) { return call("POSITION", {args[1], args[0]}); }

ExprPtr resolve_split(std::string_view name, Exprs& args) {
  for (ExprPtr& arg : args) arg = coerce(arg, varchar);
  if (name == "SPLIT") return make_call(name, Type::array(varchar), args, kernel<Split>, kNeverFails);
  return make_call(name, Type::map(varchar, varchar), args, kernel<TextToMap>, kNeverFails);
}

constexpr Rule kRules[] = {
    {"STRPOS", 2, 2, resolve_text_first, "a text and what to find"},
    {"SPLIT", 1, 2, resolve_split, "a text, and perhaps a delimiter"},
    {"STR_TO_MAP", 1, 3, resolve_split, "a text, and perhaps what parts entries and what parts a key from its value"},
};

constexpr Signature kSignatures[] = {
    {"POSITION", bigint, {varchar, varchar}, kPlain<position>},
    {"POSITION", bigint, {varchar, varchar, bigint}, kPlain<position>, kMayFail},
    {"STARTS_WITH", boolean, {varchar, varchar}, kPlain<starts_with>},
    {"ENDS_WITH", boolean, {varchar, varchar}, kPlain<ends_with>},
    {"CONTAINS", boolean, {varchar, varchar}, kPlain<contains>},
    {"REPLACE", varchar, {varchar, varchar, varchar}, kPlain<replace>},
    {"TRANSLATE", varchar, {varchar, varchar, varchar}, kernel<Translate>},
    {"SPLIT_INDEX", varchar, {varchar, varchar, bigint}, kPlain<split_index>},
    {"SPLIT_PART", varchar, {varchar, varchar, bigint}, kPlain<split_part>},
};

constexpr Alias kAliases[] = {
    {"LOCATE", "POSITION"}, {"INSTR", "STRPOS"}, {"STARTSWITH", "STARTS_WITH"}, {"ENDSWITH", "ENDS_WITH"}};

}  // namespace

Family text_search_functions() { return {kRules, kSignatures, kAliases}; }

}  // namespace millrace::sql
