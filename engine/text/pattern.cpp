#include <millrace/engine/text/pattern.hpp>
#include <millrace/engine/text/utf8.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <new>
#include <utility>
#include <vector>

namespace millrace {
namespace {

// Both limits grow with the text, so that a long line is no harder for an ordinary pattern than a short one.
constexpr std::size_t kBaseSteps = 10'000'000;
constexpr std::size_t kStepsPerByte = 100;
constexpr std::size_t kBaseStack = std::size_t{1} << 20;
constexpr std::size_t kStackPerByte = 128;

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

template <class T>
T* allocated(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string describe(int error) {
  std::array<char, 256> text{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

bool only_ascii(std::string_view text) {
  std::uint64_t seen = 0;
  if (text.size() < sizeof seen) return std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; });
  const std::size_t last = text.size() - sizeof seen;
  std::memcpy(&seen, text.data() + last, sizeof seen);
  for (std::size_t at = 0; at < last; at += sizeof seen) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    seen |= word;
  }
  return (seen & 0x8080808080808080) == 0;
}

/// What a search writes to. Results are copied out at once, so one per thread serves every pattern.
struct Scratch {
  Owned<pcre2_match_data, pcre2_match_data_free> data{
      allocated(pcre2_match_data_create(Pattern::kMaxGroups + 1, nullptr))};
  Owned<pcre2_match_context, pcre2_match_context_free> context{allocated(pcre2_match_context_create(nullptr))};
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
};

/// A pattern compiled under one set of options: to machine code, where the system allows that.
class Program {
 public:
  Program(std::string_view source, std::uint32_t options)
      : code_(pcre2_compile(units(source), source.size(), options | PCRE2_NEVER_BACKSLASH_C, &error_, &error_offset_,
                            nullptr)) {
    native_ = code_ && pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0 && info<size_t>(PCRE2_INFO_JITSIZE) != 0;
  }

  explicit operator bool() const { return code_ != nullptr; }
  std::string error() const { return fmt::format("at offset {}: {}", error_offset_, describe(error_)); }

  template <class T>
  T info(std::uint32_t what) const {
    T value{};
    pcre2_pattern_info(code_.get(), what, &value);
    return value;
  }

  /// Returns what pcre2_match does. `text` must be valid UTF-8.
  int run(std::string_view text, std::size_t from, std::uint32_t options, const Scratch& scratch) const {
    const auto search = [&](pcre2_match_context* context) {
      return (native_ ? pcre2_jit_match : pcre2_match)(code_.get(), units(text), text.size(), from,
                                                       options | PCRE2_NO_UTF_CHECK, scratch.data.get(), context);
    };
    const std::size_t steps = kBaseSteps + kStepsPerByte * text.size();
    pcre2_set_match_limit(scratch.context.get(), std::min<std::size_t>(steps, std::numeric_limits<int>::max()));
    const int result = search(scratch.context.get());
    if (result != PCRE2_ERROR_JIT_STACKLIMIT) [[likely]]
      return result;

    // The large stack is only reserved until it is touched, and is given back after this one search.
    const Owned<pcre2_jit_stack, pcre2_jit_stack_free> stack(
        allocated(pcre2_jit_stack_create(kBaseStack, kBaseStack + kStackPerByte * text.size(), nullptr)));
    const Owned<pcre2_match_context, pcre2_match_context_free> context(
        allocated(pcre2_match_context_copy(scratch.context.get())));
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    return search(context.get());
  }

 private:
  int error_ = 0;
  PCRE2_SIZE error_offset_ = 0;
  Owned<pcre2_code, pcre2_code_free> code_;
  bool native_ = false;
};

/// On ASCII text, a program that knows nothing of Unicode gives the same answers sooner.
class Programs {
 public:
  const Program unicode;

  Programs(std::string_view source, std::uint32_t options)
      : unicode(source, options | PCRE2_UTF | PCRE2_UCP), ascii_(source, options) {
    // Where case is ignored, these two classes match both cases under ASCII's rules, and one under Unicode's.
    const bool names_case = source.find("upper:]") != source.npos || source.find("lower:]") != source.npos;
    interchangeable_ = ascii_ && only_ascii(source) && !names_case;
  }

  const Program& for_subject(const detail::Subject& subject) const {
    return interchangeable_ && subject.is_ascii() ? ascii_ : unicode;
  }

 private:
  Program ascii_;
  bool interchangeable_;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Hands each stretch of `replacement` to `literal`, and the number of each group that it refers to to `group`.
void parse_replacement(const Pattern& pattern, std::string_view replacement, const auto& literal, const auto& group) {
  std::string_view rest = replacement;
  for (std::size_t at = 0; (at = rest.find_first_of("$\\")) != std::string_view::npos;) {
    literal(rest.substr(0, at));
    rest.remove_prefix(at);
    if (rest.starts_with("\\$") || rest.starts_with("\\\\")) {
      literal(rest.substr(1, 1));
      rest.remove_prefix(2);
      continue;
    }
    const bool braced = rest.starts_with("${");
    const std::size_t stop = braced ? rest.find('}') : std::min(rest.find_first_not_of("0123456789", 1), rest.size());
    const std::string_view name = braced ? rest.substr(2, stop - 2) : rest.substr(1, stop - 1);
    if (rest[0] == '\\' || stop == std::string_view::npos || name.empty()) {
      throw PatternError(fmt::format(R"(replacement "{}" at offset {}: write a group as $1 or ${{name}}, )"
                                     R"(and the characters $ and \ as \$ and \\)",
                                     replacement, replacement.size() - rest.size()));
    }
    std::size_t number = 0;
    const bool numeric = std::all_of(name.begin(), name.end(), is_digit) &&
                         std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{};
    group(numeric ? pattern.group(number) : pattern.group(name));
    rest.remove_prefix(stop + (braced ? 1 : 0));
  }
  literal(rest);
}

std::string replace(const Pattern& pattern, std::string_view text, std::string_view replacement, bool all) {
  std::string out;
  out.reserve(text.size());
  std::size_t copied = 0;
  for (const Match& match : pattern.find_all(text)) {
    out += text.substr(copied, match.start() - copied);
    parse_replacement(
        pattern, replacement, [&](std::string_view part) { out += part; },
        [&](std::size_t group) { out += match[group]; });
    copied = match.stop();
    if (!all) break;
  }
  out += text.substr(copied);
  return out;
}

}  // namespace

detail::Subject::Subject(std::string_view text) : text_(text) {
  if (text.size() > Pattern::kMaxText) {
    throw BadRecord(fmt::format("a text of {} bytes is over the 2 GiB that a pattern can search", text.size()));
  }
  ascii_ = only_ascii(text);
  if (ascii_ || simdjson::validate_utf8(text.data(), text.size())) return;
  repaired_ = text;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((text[at] & 0x80) == 0) continue;
    const utf8::Sequence sequence = utf8::decode_multibyte(text.data() + at, text.size() - at);
    if (sequence.valid) {
      at += sequence.length - 1;
    } else {
      repaired_[at] = Pattern::kSubstitute;
    }
  }
}

class Pattern::Compiled {
 public:
  const std::string source;
  const Programs anywhere;
  const Programs whole;  // Machine code cannot be anchored after it is compiled.

  explicit Compiled(std::string_view text)
      : source(text), anywhere(text, 0), whole(text, PCRE2_ANCHORED | PCRE2_ENDANCHORED) {
    for (const Program* program : {&anywhere.unicode, &whole.unicode}) {
      if (!*program) throw PatternError(fmt::format(R"(pattern "{}" {})", source, program->error()));
    }
    const Program& program = anywhere.unicode;
    group_count_ = program.info<std::uint32_t>(PCRE2_INFO_CAPTURECOUNT);
    if (group_count_ > kMaxGroups) {
      throw PatternError(fmt::format(R"(pattern "{}" has {} groups and the limit is {}; (?:...) does not count)",
                                     source, group_count_, kMaxGroups));
    }
    const auto* entry = program.info<PCRE2_SPTR>(PCRE2_INFO_NAMETABLE);
    for (auto left = program.info<std::uint32_t>(PCRE2_INFO_NAMECOUNT); left > 0; --left) {
      const std::string_view name = reinterpret_cast<const char*>(entry + 2);
      if (!names_.empty() && names_.back().first == name) {
        throw PatternError(fmt::format(R"(pattern "{}" has two groups named "{}")", source, name));
      }
      names_.emplace_back(name, entry[0] << 8 | entry[1]);
      entry += program.info<std::uint32_t>(PCRE2_INFO_NAMEENTRYSIZE);
    }
  }

  std::size_t group_count() const { return group_count_; }

  std::size_t group(std::size_t number) const {
    if (number <= group_count_) return number;
    throw PatternError(fmt::format(R"(pattern "{}" has no group {}: its last is {})", source, number, group_count_));
  }

  std::size_t group(std::string_view name) const {
    for (const auto& [known, number] : names_) {
      if (known == name) return number;
    }
    throw PatternError(fmt::format(R"(pattern "{}" has no group named "{}")", source, name));
  }

  std::vector<std::string> group_names() const {
    std::vector<std::string> names;
    for (const auto& [name, number] : names_) {
      if (group(name) == number) names.emplace_back(name);
    }
    std::sort(names.begin(), names.end(), [this](const auto& a, const auto& b) { return group(a) < group(b); });
    return names;
  }

  void search(const Programs& programs, const detail::Subject& subject, std::size_t from, std::uint32_t options,
              Match& match) const {
    thread_local const Scratch scratch;
    const int result = programs.for_subject(subject).run(subject.view(), from, options, scratch);
    if (result < PCRE2_ERROR_NOMATCH) {
      throw BadRecord(fmt::format(R"(pattern "{}" gave up on a text of {} bytes: {}. )"
                                  "Look for repeats that can match the same text in many ways, such as (a+)+",
                                  source, subject.view().size(), describe(result)));
    }
    match.groups_ = static_cast<std::size_t>(std::max(result, 0));
    std::transform(scratch.bounds, scratch.bounds + 2 * match.groups_, match.bounds_.begin(),
                   [](PCRE2_SIZE bound) { return static_cast<std::uint32_t>(bound); });
  }

 private:
  std::size_t group_count_ = 0;
  std::vector<std::pair<std::string_view, std::size_t>> names_;  // Sorted; the text is the program's.
};

Pattern::Pattern(std::string_view source) : compiled_(std::make_shared<Compiled>(source)) {}

const std::string& Pattern::source() const { return compiled_->source; }
std::size_t Pattern::group_count() const { return compiled_->group_count(); }
std::size_t Pattern::group(std::string_view name) const { return compiled_->group(name); }
std::vector<std::string> Pattern::group_names() const { return compiled_->group_names(); }
std::size_t Pattern::group(std::size_t number) const { return compiled_->group(number); }

Match Pattern::match(std::string_view text) const {
  Match result(*compiled_, text);
  compiled_->search(compiled_->whole, detail::Subject(text), 0, 0, result);
  return result;
}

Match Pattern::find(std::string_view text) const {
  Match result(*compiled_, text);
  compiled_->search(compiled_->anywhere, detail::Subject(text), 0, 0, result);
  return result;
}

Matches Pattern::find_all(std::string_view text, std::size_t from) const { return {*this, text, from}; }

std::string Pattern::replace_all(std::string_view text, std::string_view replacement) const {
  return replace(*this, text, replacement, true);
}

std::string Pattern::replace_first(std::string_view text, std::string_view replacement) const {
  return replace(*this, text, replacement, false);
}

void Pattern::check_replacement(std::string_view replacement) const {
  parse_replacement(*this, replacement, [](std::string_view) {}, [](std::size_t) {});
}

std::string_view Match::operator[](std::string_view name) const { return (*this)[pattern_->group(name)]; }
void Match::check(std::size_t group) const { pattern_->group(group); }

Matches::Matches(const Pattern& pattern, std::string_view text, std::size_t from)
    : subject_(text), from_(std::min(from, text.size())), match_(*pattern.compiled_, text) {
  const std::string_view valid = subject_.view();
  while (from_ < valid.size() && (valid[from_] & 0xC0) == 0x80) ++from_;
}

const Match& Matches::next() {
  const Pattern::Compiled& pattern = *match_.pattern_;
  pattern.search(pattern.anywhere, subject_, from_, after_empty_ ? PCRE2_NOTEMPTY_ATSTART : 0, match_);
  if (match_) {
    from_ = match_.stop();
    after_empty_ = match_.start() == match_.stop();
  }
  return match_;
}

}  // namespace millrace
