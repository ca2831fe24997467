#pragma once

#include <millrace/engine/base/kv.hpp>
#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/text/tokenizer.hpp>

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace millrace {

/// Transforms of strings by a regular expression, under the rules of Pattern. Each function throws PatternError for a
/// malformed pattern or replacement, or a group that the pattern lacks. A group that took no part in a match is empty.
struct Regex {
  template <class Out>
  class Transform {
   public:
    using Expansion = std::function<AnyCollection(const PCollection<std::string>&)>;
    Transform(const char* name, Expansion expansion) : name_(name), expansion_(std::move(expansion)) {}

    const char* name() const { return name_; }
    PCollection<Out> expand(const PCollection<std::string>& input) const { return PCollection<Out>(expansion_(input)); }

   private:
    const char* name_;
    Expansion expansion_;
  };

  /// A group's number, with 0 for the whole match, or its name.
  class Group {
   public:
    Group(std::integral auto number) : id_(static_cast<std::size_t>(number)) {}
    Group(const char* name) : id_(name) {}
    Group(std::string name) : id_(std::move(name)) {}

    std::size_t number_in(const Pattern& pattern) const;

   private:
    std::variant<std::size_t, std::string> id_;
  };

  enum class Empty : std::uint8_t { drop, keep };

  /// The pieces between the matches of `delimiter`.
  static Transform<std::string> split(std::string_view delimiter, Empty empty = Empty::drop);

  /// A group of each element that matches as a whole. Other elements are dropped.
  static Transform<std::string> matches(std::string_view pattern, const Group& group = 0);
  /// A group of each element's first match. Elements with none are dropped.
  static Transform<std::string> find(std::string_view pattern, const Group& group = 0);
  /// A group of every match, each as an element.
  static Transform<std::string> find_all(std::string_view pattern, const Group& group = 0);

  /// The groups, from 1 on, of each element's first match. Elements with none are dropped.
  static Transform<std::vector<std::string>> extract(std::string_view pattern);
  /// Two groups of each element's first match. Elements with none are dropped.
  static Transform<KV<std::string, std::string>> extract(std::string_view pattern, const Group& key,
                                                         const Group& value);

  /// In `replacement`, $1 and ${name} stand for groups, and \$ and \\ for those characters.
  static Transform<std::string> replace_all(std::string_view pattern, std::string_view replacement);
  static Transform<std::string> replace_first(std::string_view pattern, std::string_view replacement);
};

}  // namespace millrace
