#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql {

namespace {

const auto& families() {
  static const std::array all{logic_functions(),       comparison_functions(),
                              arithmetic_functions(),  math_functions(),
                              text_functions(),        text_search_functions(),
                              pattern_functions(),     bytes_functions(),
                              time_functions(),        time_arithmetic_functions(),
                              time_format_functions(), time_zone_functions(),
                              collection_functions(),  json_functions()};
  return all;
}

size_t parameter_count(const Signature& signature) {
  const auto& parameters = signature.parameters;
  return static_cast<size_t>(std::find(parameters.begin(), parameters.end(), TypeId::null) - parameters.begin());
}

ExprPtr try_signature(const Signature& signature, const Exprs& args) {
  const size_t count = parameter_count(signature);
  if (args.size() > count || args.size() + signature.optional < count) return nullptr;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!can_coerce(*args[i], signature.parameters[i])) return nullptr;
  }
  Exprs converted = args;
  for (size_t i = 0; i < args.size(); ++i) {
    const Type wanted = signature.parameters[i];
    if (!args[i]->type.is_integer() || wanted != TypeId::bigint) converted[i] = coerce(args[i], wanted);
  }
  ExprPtr result =
      make_call(signature.name, signature.result, std::move(converted), signature.kernel, signature.traits);
  if (signature.check != nullptr) check_constants(*result, signature.check);
  return result;
}

std::string describe(const Signature& signature) {
  const size_t count = parameter_count(signature);
  std::string text = "(";
  for (size_t i = 0; i < count; ++i) {
    if (i + signature.optional >= count) text += '[';
    text += (i > 0 ? ", " : "") + to_string(signature.parameters[i]);
  }
  return text + std::string(signature.optional, ']') + ')';
}

[[noreturn]] void refuse_arguments(std::string_view name, const Exprs& args) {
  std::string usage;
  const auto add = [&](std::string_view form) { usage.append(usage.empty() ? "" : " or ").append(form); };
  for (const Family& family : families()) {
    for (const Rule& rule : family.rules) {
      if (rule.name == name) add(rule.usage);
    }
    for (const Signature& signature : family.signatures) {
      if (signature.name == name) add(describe(signature));
    }
  }
  if (usage.empty())
    throw GraphError(fmt::format("there is no function {}{}", name, did_you_mean(name, function_names())));
  std::string given;
  for (const ExprPtr& arg : args) given += (given.empty() ? "" : ", ") + to_string(arg->type);
  throw GraphError(fmt::format("{} does not take ({}); it takes {}", name, given, usage));
}

std::string_view proper_name(std::string_view name) {
  for (const Family& family : families()) {
    for (const Alias& alias : family.aliases) {
      if (alias.name == name) return alias.meaning;
    }
  }
  return name;
}

}  // namespace

ExprPtr call(std::string_view name, Exprs args) {
  name = proper_name(name);
  for (const Family& family : families()) {
    for (const Rule& rule : family.rules) {
      if (rule.name != name || args.size() < rule.fewest || args.size() > rule.most) continue;
      if (ExprPtr result = rule.resolve(name, args)) return result;
    }
    for (const Signature& signature : family.signatures) {
      if (signature.name != name) continue;
      if (ExprPtr result = try_signature(signature, args)) return result;
    }
  }
  refuse_arguments(name, args);
}

const std::vector<std::string>& function_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    const auto add = [&](std::string_view name) {
      constexpr std::array<std::string_view, 9> kSyntax{"AND",  "OR",    "NOT",  "CASE", "IN",
                                                        "LIKE", "ILIKE", "ITEM", "FIELD"};
      const bool is_word = name[0] >= 'A' && name[0] <= 'Z' && name.find(' ') == std::string_view::npos;
      if (is_word && std::find(kSyntax.begin(), kSyntax.end(), name) == kSyntax.end()) all.emplace_back(name);
    };
    for (const Family& family : families()) {
      for (const Rule& rule : family.rules) add(rule.name);
      for (const Signature& signature : family.signatures) add(signature.name);
      for (const Alias& alias : family.aliases) add(alias.name);
    }
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }();
  return names;
}

ExprPtr conjunction(Exprs terms) { return terms.empty() ? nullptr : call("AND", std::move(terms)); }

}  // namespace millrace::sql
