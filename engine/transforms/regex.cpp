#include <millrace/engine/text/tokenizer.hpp>
#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/par_do.hpp>
#include <millrace/engine/transforms/regex.hpp>

#include <memory>
#include <span>

namespace millrace {
namespace {

using Strings = PCollection<std::string>;

/// Hands the tokenizer a whole batch, and passes the pieces on as views into it.
class SplitOperator final : public Operator {
 public:
  SplitOperator(NodeContext& context, Tokenizer tokenizer)
      : Operator(context), out_(context.output()), tokenizer_(std::move(tokenizer)) {}

 private:
  void process(const Batch& batch) override {
    out_.begin(batch);
    for (size_t row = 0; row < batch.size;) {
      try {
        split_from(batch, row);
      } catch (const BadRecord&) {
        context().recover(batch, row++, out_.retract_row());
        out_.end_row();
      }
    }
    out_.flush();
  }

  /// If it throws, `row` is the culprit.
  void split_from(const Batch& batch, size_t& row) {
    const std::span texts(batch.values<std::string>(), batch.size);
    for (Tokenizer::Pieces pieces(tokenizer_, texts.subspan(row)); pieces.next(); row += pieces.text_ends().size()) {
      pieces.copy_to(out_.room_for<std::string>(pieces.room()));
      out_.added_rows(pieces.size(), pieces.text_ends());
    }
  }

  Outlet& out_;
  Tokenizer tokenizer_;
};

template <class Out, class Inner>
Regex::Transform<Out> as_transform(const char* name, Inner inner) {
  return {name, [inner = std::move(inner)](const Strings& input) { return inner.expand(input); }};
}

/// Emits a group of the one match that `search` looks for.
struct GroupOfMatch {
  Pattern pattern;
  Match (Pattern::*search)(std::string_view) const;
  size_t group;

  void process(std::string_view text, Output<std::string>& out) const {
    if (const Match match = (pattern.*search)(text)) out(match[group]);
  }
};

using Replace = std::string (Pattern::*)(std::string_view, std::string_view) const;

Regex::Transform<std::string> replacing(const char* name, const Pattern& pattern, Replace replace,
                                        std::string_view replacement) {
  pattern.check_replacement(replacement);
  return as_transform<std::string>(name, Map([pattern, replace, with = std::string(replacement)](
                                                 std::string_view text) { return (pattern.*replace)(text, with); }));
}

}  // namespace

size_t Regex::Group::number_in(const Pattern& pattern) const {
  return std::visit([&](const auto& id) { return pattern.group(id); }, id_);
}

Regex::Transform<std::string> Regex::split(std::string_view delimiter, Empty empty) {
  constexpr const char* kName = "Regex.Split";
  if (empty == Empty::keep) {
    const auto split_keeping_empty = [pattern = Pattern(delimiter)](std::string_view text, Output<std::string>& out) {
      size_t start = 0;
      for (const Match& match : pattern.find_all(text)) {
        out(text.substr(start, match.start() - start));
        start = match.stop();
      }
      out(text.substr(start));
    };
    return as_transform<std::string>(kName, ParDo(split_keeping_empty));
  }
  const auto make = [tokenizer = Tokenizer(delimiter)](NodeContext& context) {
    return std::make_unique<SplitOperator>(context, tokenizer);
  };
  return {kName, [make](const Strings& input) {
            return input.then(input.node().type, {.make_operator = make, .windows = WindowUse::ignores});
          }};
}

Regex::Transform<std::string> Regex::matches(std::string_view pattern, const Group& group) {
  const Pattern compiled(pattern);
  return as_transform<std::string>("Regex.Matches",
                                   ParDo(GroupOfMatch{compiled, &Pattern::match, group.number_in(compiled)}));
}

Regex::Transform<std::string> Regex::find(std::string_view pattern, const Group& group) {
  const Pattern compiled(pattern);
  return as_transform<std::string>("Regex.Find",
                                   ParDo(GroupOfMatch{compiled, &Pattern::find, group.number_in(compiled)}));
}

Regex::Transform<std::string> Regex::find_all(std::string_view pattern, const Group& group) {
  const Pattern compiled(pattern);
  const auto emit = [compiled, number = group.number_in(compiled)](std::string_view text, Output<std::string>& out) {
    for (const Match& match : compiled.find_all(text)) out(match[number]);
  };
  return as_transform<std::string>("Regex.FindAll", ParDo(emit));
}

Regex::Transform<std::vector<std::string>> Regex::extract(std::string_view pattern) {
  struct Groups {
    Pattern pattern;
    std::vector<std::string> groups;  // Kept, so that its memory is reused.

    void process(std::string_view text, Output<std::vector<std::string>>& out) {
      const Match match = pattern.find(text);
      if (!match) return;
      for (size_t i = 0; i < groups.size(); ++i) groups[i] = match[i + 1];
      out(groups);
    }
  };
  const Pattern compiled(pattern);
  compiled.group(1);  // Refuses a pattern with nothing to extract.
  return as_transform<std::vector<std::string>>(
      "Regex.Extract", ParDo(Groups{compiled, std::vector<std::string>(compiled.group_count())}));
}

Regex::Transform<KV<std::string, std::string>> Regex::extract(std::string_view pattern, const Group& key,
                                                              const Group& value) {
  using Pair = KV<std::string, std::string>;
  const Pattern compiled(pattern);
  const auto emit = [compiled, k = key.number_in(compiled), v = value.number_in(compiled)](std::string_view text,
                                                                                           Output<Pair>& out) {
    if (const Match match = compiled.find(text)) out(KV{match[k], match[v]});
  };
  return as_transform<Pair>("Regex.Extract", ParDo(emit));
}

Regex::Transform<std::string> Regex::replace_all(std::string_view pattern, std::string_view replacement) {
  return replacing("Regex.ReplaceAll", Pattern(pattern), &Pattern::replace_all, replacement);
}

Regex::Transform<std::string> Regex::replace_first(std::string_view pattern, std::string_view replacement) {
  return replacing("Regex.ReplaceFirst", Pattern(pattern), &Pattern::replace_first, replacement);
}

}  // namespace millrace
