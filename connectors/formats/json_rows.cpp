#include <millrace/connectors/formats/json_rows.hpp>
#include <millrace/connectors/formats/json_values.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/utf8.hpp>

#include <deque>
#include <map>

namespace millrace {

/// A graph. Its nodes are *places* in a text, such as `user.tags[]`, and its edges are *gaps*: all that stood between a
/// scalar at one place and the next scalar. A place settles which brackets are open, so every walk is valid JSON.
class JsonRows::Memory {
 public:
  Memory(const Layout& layout, const JsonReader& reader) : reader_(reader), rules_(reader.rules()) {
    add_target(layout, nullptr, 0);
    target_count_ = targets_.size();
    places_.emplace_back().target = &targets_.front();
  }

  /// False if the text is for JsonReader, which then also finds what is wrong with it.
  [[gnu::always_inline]] bool recall(std::string_view text, void* slot) {
    try {
      if (!walk(text, slot)) return false;
    } catch (const BadRecord&) {
      return false;
    }
    credit_ = std::min(credit_ + 1, kMostCredit);
    return true;
  }

  /// `text` has been accepted. Learning must repay itself, or else it is seldom tried.
  void learn(std::string_view text) {
    if (++credit_ < kCostOfLearning || bytes_ > kMostBytes || !is_object(*targets_.front().layout)) return;
    credit_ -= kCostOfLearning;
    Lesson(*this, text).take();
  }

 private:
  static constexpr int kCostOfLearning = 16;
  static constexpr int kMostCredit = 256 * kCostOfLearning;
  static constexpr size_t kMostBytes = size_t{1} << 20;
  static constexpr size_t kMostGapsFromOnePlace = 32;

  struct Token {
    std::string_view text;
    bool has_escapes;
  };

  /// A member of the layout, at any depth of rows, or the item of an array of scalars there.
  struct Target {
    const Layout* layout;
    Target* row;
    size_t offset;
    usual::FieldReader usual;
    bool is_text;
    std::vector<Target*> members;
    /// The number of the last text that had it.
    uint64_t seen = 0;
    /// Of a row or an array: its content in that text, or null if it was null.
    char* base = nullptr;
    bool is_item = false;
    /// An array's items, which are stored once they are all known.
    std::vector<Token> tokens;
  };

  struct Gap;
  struct Place {
    /// A gap comes before any with which it starts.
    Gap* gaps = nullptr;
    /// Null if nobody reads it.
    Target* target = nullptr;
    /// By key. An array's items have one that no key can be.
    std::map<std::string, Place*, std::less<>> inside;
  };

  struct Gap {
    [[gnu::always_inline]] bool stands_at(const char* at, const char* end) const {
      const auto differs = [&](size_t i) { return (Layout::load<uint64_t>(at + (8 * i)) & mask[i]) ^ start[i]; };
      if ((differs(0) | differs(1) | differs(2)) != 0 || text.size() > static_cast<size_t>(end - at)) return false;
      return text.size() <= sizeof start || std::memcmp(at, text.data(), text.size()) == 0;
    }

    std::array<uint64_t, 3> start{};
    std::array<uint64_t, 3> mask{};
    std::string text;
    /// Null for the end of the text.
    Place* to = nullptr;
    Gap* next = nullptr;
    /// Rows and arrays.
    std::vector<Target*> opened;
  };

  /// Follows the brackets and keys of a valid text, for as long as walk() could.
  class Lesson {
   public:
    Lesson(Memory& memory, std::string_view text)
        : memory_(memory), at_(text.begin()), end_(text.end()), gap_start_(at_), from_(&memory.start_) {}

    void take() {
      if (value(memory_.places_.front())) memory_.add_gap(*from_, {gap_start_, end_}, nullptr, opened_);
    }

   private:
    char peek() {
      while (*at_ == ' ' || *at_ == '\t' || *at_ == '\r' || *at_ == '\n' || *at_ == ':' || *at_ == ',') ++at_;
      return *at_;
    }

    bool value(Place& place) {
      const char first = peek();
      if (first == '{' || first == '[') return container(place, first == '{');
      memory_.add_gap(*from_, {gap_start_, at_}, &place, std::exchange(opened_, {}));
      from_ = &place;
      gap_start_ = at_ = first == '"' ? json::end_of_escaped_string(json::find_special(at_ + 1, end_), end_)
                                      : json::end_of_literal(at_, end_);
      return at_ != nullptr && at_ <= end_;
    }

    bool container(Place& place, bool has_keys) {
      if (place.target != nullptr) {
        if (!(has_keys ? is_object : is_flat_array)(*place.target->layout)) return false;
        opened_.push_back(place.target);
      }
      for (++at_; peek() != '}' && *at_ != ']';) {
        std::string_view key = "\"";
        if (has_keys) {
          key = {at_ + 1, json::find_special(at_ + 1, end_)};
          at_ = key.end();
          if (*at_++ != '"') return false;
        }
        Place* const inner = memory_.place_in(place, key);
        if (inner == nullptr || !value(*inner)) return false;
      }
      ++at_;
      return true;
    }

    Memory& memory_;
    const char* at_;
    const char* end_;
    const char* gap_start_;
    Place* from_;
    std::vector<Target*> opened_;
  };

  static bool is_object(const Layout& layout) { return layout.type.kind == Kind::row; }
  static bool is_flat_array(const Layout& layout) {
    return layout.type.kind == Kind::array && is_scalar(layout.members[0].layout.type.kind);
  }

  Target* add_target(const Layout& layout, Target* row, size_t offset, bool is_item = false) {
    const bool is_text = layout.type.kind == Kind::string && !layout.is_json;
    Target& target =
        (is_item ? items_ : targets_).emplace_back(Target{&layout, row, offset, {layout, rules_, true}, is_text});
    target.is_item = is_item;
    if (is_flat_array(layout)) arrays_.push_back(&target);
    if (!is_object(layout) && !is_flat_array(layout)) return &target;
    for (const Layout::Member& member : layout.members) {
      target.members.push_back(add_target(member.layout, &target, member.offset, !is_object(layout)));
    }
    return &target;
  }

  Place* place_in(Place& outer, std::string_view key) {
    if (const auto known = outer.inside.find(key); known != outer.inside.end()) return known->second;
    Target* target = nullptr;
    if (const Target* const row = outer.target) {
      for (size_t i = 0; i < row->members.size(); ++i) {
        if (row->members[i]->is_item || row->layout->members[i].name == key) target = row->members[i];
      }
      if (target == nullptr && reader_.is_whole(*row->layout)) return nullptr;
    }
    if ((bytes_ += sizeof(Place) + key.size()) > kMostBytes) return nullptr;
    places_.emplace_back().target = target;
    return outer.inside.emplace(key, &places_.back()).first->second;
  }

  void add_gap(Place& from, std::string_view text, Place* to, std::vector<Target*> opened) {
    Gap** link = &from.gaps;
    for (size_t count = 0; *link != nullptr && !text.starts_with((*link)->text); link = &(*link)->next) {
      if (++count == kMostGapsFromOnePlace) return;
    }
    if ((*link != nullptr && (*link)->text == text) || (bytes_ += sizeof(Gap) + text.size()) > kMostBytes) return;
    Gap& gap = gaps_.emplace_back(Gap{.text = std::string(text), .to = to, .next = *link, .opened = std::move(opened)});
    const size_t size = std::min(text.size(), sizeof gap.start);
    std::memcpy(gap.start.data(), text.data(), size);
    std::memset(gap.mask.data(), 0xFF, size);
    *link = &gap;
  }

  [[gnu::always_inline]] bool walk(std::string_view text, void* slot) {
    const char* at = text.begin();
    const char* const end = text.end();
    const uint64_t number = ++texts_;
    size_t found = 0;
    for (const Gap* gap = start_.gaps;;) {
      while (gap != nullptr && !gap->stands_at(at, end)) gap = gap->next;
      if (gap == nullptr) return false;
      at += gap->text.size();
      for (Target* const row : gap->opened) {
        if (std::exchange(row->seen, number) == number) return false;
        row->base = static_cast<char*>(row->layout->open(row->row != nullptr ? row->row->base + row->offset : slot));
        row->tokens.clear();
        ++found;
      }
      const Place* const place = gap->to;
      if (place == nullptr) return at == end && (found == target_count_ || clear_missing()) && store_arrays();

      const char* const start = at;
      bool has_escapes = false;
      if (*at == '"') {
        at = json::find_special(at + 1, end);
        has_escapes = *at != '"';
        at = has_escapes ? json::end_of_escaped_string(at, end) : at + 1;
      } else {
        at = json::end_of_literal(at, end);
      }
      if (at == nullptr || at > end) return false;
      if (Target* const target = place->target; target != nullptr && target->is_item) {
        target->row->tokens.push_back({{start, at}, has_escapes});
      } else if (target != nullptr) {
        if (std::exchange(target->seen, number) == number || target->row == nullptr) return false;
        if (!store(*target, {{start, at}, has_escapes}, target->row->base + target->offset)) return false;
        ++found;
      }
      gap = place->gaps;
    }
  }

  [[gnu::always_inline]] bool store(Target& target, Token found, void* slot) {
    const Layout& layout = *target.layout;
    const auto [token, has_escapes] = found;
    const bool is_string = token[0] == '"';
    std::string_view text = is_string ? std::string_view(token.data() + 1, token.size() - 2) : token;
    if (is_string && target.is_text) {
      if (has_escapes) text = logs::unescape(text, unescaped_);
      layout.store_bytes(text, layout.open(slot));
      return true;
    }
    // Times come in quotes, and numbers without.
    if (is_string == (layout.type.kind == Kind::timestamp) && target.usual.read(text, slot)) return true;
    return !has_escapes && store_unusual(target, text, is_string, slot);
  }

  bool store_unusual(Target& target, std::string_view text, bool is_string, void* slot) {
    const Layout& layout = *target.layout;
    if (!is_string && text == "null") {
      target.base = nullptr;
      if (layout.type.nullable) layout.reset(slot);
      return layout.type.nullable;
    }
    if (!reader_.takes_scalar(layout, is_string ? '"' : text[0])) return false;
    read_scalar(layout, text, rules_, layout.open(slot));
    return true;
  }

  bool store_arrays() {
    bool is_stored = true;
    for (Target* const array : arrays_) {
      if (array->seen != texts_ || array->base == nullptr) continue;
      auto next = array->tokens.begin();
      fill_items(
          *array->layout, array->base, [&] { return is_stored && next != array->tokens.end(); },
          [&](void* item) { is_stored = store(*array->members[0], *next++, item); });
    }
    return is_stored;
  }

  bool clear_missing() {
    for (const Target& target : targets_) {
      if (target.seen == texts_ || target.row->seen != texts_ || target.row->base == nullptr) continue;
      if (!target.layout->type.nullable) return false;
      target.layout->reset(target.row->base + target.offset);
    }
    return true;
  }

  const JsonReader& reader_;
  const TextRules& rules_;
  std::deque<Target> targets_;
  size_t target_count_ = 0;
  std::deque<Target> items_;
  std::vector<Target*> arrays_;
  /// The first is the whole text.
  std::deque<Place> places_;
  std::deque<Gap> gaps_;
  Place start_;
  size_t bytes_ = 0;
  int credit_ = kMostCredit;
  uint64_t texts_ = 0;
  std::string unescaped_;
};

JsonRows::JsonRows(const Layout& layout, const TextRules& rules, std::vector<const Layout*> whole_rows)
    : layout_(layout), reader_(rules, std::move(whole_rows)), memory_(std::make_unique<Memory>(layout, reader_)) {}

JsonRows::JsonRows(const JsonRows& other)
    : layout_(other.layout_), reader_(other.reader_), memory_(std::make_unique<Memory>(layout_, reader_)) {}

JsonRows::~JsonRows() = default;

void JsonRows::read(std::string_view text, void* slot) {
  if (!detail::is_utf8(text) || !memory_->recall(text, slot)) parse(text, slot);
}

bool JsonRows::read_line(std::string_view line, void* slot) {
  if (memory_->recall(line, slot)) return true;
  // Files that were joined may each have begun with one.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.find_first_not_of(" \t") == std::string_view::npos) return false;
  if (line == "[" || line == "{") {
    throw BadRecord("this is JSON spread over lines; JSON Lines has a whole value on each line");
  }
  parse(line, slot);
  return true;
}

void JsonRows::parse(std::string_view text, void* slot) {
  reader_.read_padded(text, layout_, slot);
  memory_->learn(text);
}

}  // namespace millrace
