#pragma once

#include <millrace/engine/base/kv.hpp>
#include <millrace/engine/options/option_field.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

class OptionSet;

/// What an options struct says about itself in `void describe(mr::Help& help) const`, which is optional.
class Help {
 public:
  /// More about one option. Use it at once.
  class Entry {
   public:
    /// The option must be given, and not empty.
    Entry required();
    /// Without the flag, the value comes from this environment variable.
    Entry env(std::string_view variable);
    /// Stands for the value in --help: the GLOB of --inputFile=GLOB.
    Entry placeholder(std::string_view text);

   private:
    friend class Help;
    explicit Entry(detail::OptionField& field) : field_(&field) {}
    detail::OptionField* field_;
  };

  /// What the program does.
  void summary(std::string_view text);

  /// Explains `member`, which is one of the struct's own.
  template <class T>
  Entry operator()(const T& member, std::string_view text) {
    return explain(&member, text);
  }

 private:
  friend class OptionSet;
  explicit Help(OptionSet& options) : options_(&options) {}
  Entry explain(const void* member, std::string_view text);

  OptionSet* options_;
};

/// Joins flags to the members of structs, which it borrows. The values that members hold when added are the defaults.
/// Member input_file is --inputFile, --input_file or --input-file. Every failure is an OptionError.
class OptionSet {
 public:
  enum class Request : uint8_t { run, help };

  explicit OptionSet(PipelineOptions& pipeline);
  OptionSet(const OptionSet&) = delete;
  OptionSet& operator=(const OptionSet&) = delete;
  ~OptionSet();

  /// Adds the public members of a described struct, inherited ones included.
  template <class Options>
  void add(Options& options) {
    namespace describe = boost::describe;
    static_assert(describe::has_describe_members<Options>::value, "Options need a BOOST_DESCRIBE_STRUCT line.");
    add_members(options, describe::describe_members<Options, describe::mod_public | describe::mod_inherited>());
    if constexpr (requires { &Options::describe; }) {
      Help help(*this);
      options.describe(help);
    }
  }

  /// Sets members from `arguments`, which do not start with the program's name, and validates the pipeline's options.
  /// With --help among them it sets nothing.
  [[nodiscard]] Request parse(std::span<const char* const> arguments);

  /// The text for --help.
  std::string help() const;

  /// The current values under snake_case names, as parse() would read them from --name=value. A list gives one pair for
  /// each item. Secrets and unset optionals are left out.
  std::vector<KV<std::string, std::string>> to_pairs() const;

 private:
  friend class Help;
  using Field = detail::OptionField;

  template <class Options, template <class...> class List, class... Member>
  void add_members(Options& options, List<Member...> /*members*/) {
    (add_member(Member::name, options.*Member::pointer), ...);
  }

  template <class T>
  void add_member(std::string_view name, T& value) {
    using Access = detail::MemberAccess<T>;
    add_field(
        name, &value, Access::kShape, Access::placeholder(),
        [](void* member, const Field::Texts& texts) { *static_cast<T*>(member) = Access::parse(texts); },
        [](const void* member) { return Access::format(*static_cast<const T*>(member)); });
  }

  void add_field(std::string_view name, void* member, Field::Shape shape, std::string_view placeholder,
                 decltype(Field::assign) assign, decltype(Field::format) format);

  PipelineOptions* pipeline_;
  std::vector<Field> fields_;
  std::string summary_;
};

}  // namespace millrace
