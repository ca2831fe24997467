#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/functions/json_path.hpp>

#include <simdjson.h>

#include <charconv>

namespace millrace::sql {

namespace {

namespace od = simdjson::ondemand;

bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

bool take_quoted(std::string_view& text, std::string& key) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  size_t at = 1;
  for (; at < text.size() && text[at] != text[0]; ++at)
    key += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
  if (at == text.size()) return false;
  text.remove_prefix(at + 1);
  return true;
}

bool take_step(std::string_view& text, JsonPath::Step& step) {
  if (take(text, ".")) {
    if (take_quoted(text, step.key)) return true;
    step.key = text.substr(0, text.find_first_of(".[]*?\"'("));
    return !step.key.empty() && take(text, step.key);
  }
  if (!take(text, "[")) return false;
  if (!take_quoted(text, step.key)) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), step.index.emplace());
    if (error != std::errc()) return false;
    text.remove_prefix(static_cast<size_t>(end - text.data()));
  }
  return take(text, "]");
}

}  // namespace

JsonPath::JsonPath(std::string_view text) {
  std::string_view rest = text;
  if (!take(rest, "lax ")) take(rest, "strict ");
  bool is_sound = take(rest, "$");
  while (is_sound && !rest.empty()) is_sound = take_step(rest, steps_.emplace_back());
  if (!is_sound) refuse_text(text, "is not a path to one value, such as $.user.tags[0]");
}

/// Goes over every value, since simdjson does not check what it skips. Each function is false for malformed text.
class JsonFinder::Walker {
 public:
  Found find(std::string_view text, const JsonPath& path, Encoder& out) {
    // Within an array a scalar needs no interface of its own. Where brackets are left open, simdjson takes the byte
    // after the text for a token, so that must be one which it refuses.
    wrapped_.clear();
    wrapped_.byte('[');
    wrapped_.raw(text);
    wrapped_.raw("] ");
    steps_ = path.steps();
    out_ = &out;
    found_ = Found::nothing;
    od::document document;
    od::array outer;
    const size_t size = wrapped_.size() - 1;
    if (failed(parser_.iterate(wrapped_.view().data(), size, size + kPadding).get(document)) ||
        failed(document.get_array().get(outer))) {
      return Found::nothing;
    }
    size_t count = 0;
    for (auto item : outer) {
      if (++count > 1 || !visit(item, 0, Place::on_path)) return Found::nothing;
    }
    const bool is_at_end = failed(document.current_location().error());
    return is_at_end ? found_ : Found::nothing;
  }

 private:
  enum class Place : uint8_t { on_path, in_target, elsewhere };

  static bool failed(simdjson::error_code error) { return error != simdjson::SUCCESS; }

  void write(Place place, std::string_view text) {
    if (place == Place::in_target) out_->raw(text);
  }

  bool visit(simdjson::simdjson_result<od::value> result, size_t depth, Place place) {
    if (depth > kDeepest) throw BadRecord("the JSON is nested more than 500 deep");
    od::value value;
    od::json_type type{};
    if (failed(std::move(result).get(value)) || failed(value.type().get(type))) return false;
    const bool is_container = type == od::json_type::object || type == od::json_type::array;
    const bool is_target = place == Place::on_path && depth == steps_.size();
    if (is_target) {
      // Of equal keys, the last counts.
      out_->clear();
      found_ = is_container ? Found::container : type == od::json_type::null ? Found::null : Found::scalar;
      place = Place::in_target;
    }
    if (is_container)
      return type == od::json_type::object ? visit_object(value, depth, place) : visit_array(value, depth, place);
    std::string_view token = value.raw_json_token();
    token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
    if (type == od::json_type::string) {
      std::string_view characters;
      if (failed(value.get_string().get(characters))) return false;
      write(place, is_target ? characters : token);
      return true;
    }
    write(place, token);
    return type == od::json_type::number ? !failed(value.get_double().error())
                                         : token == "true" || token == "false" || token == "null";
  }

  static Place place_within(Place outer, bool is_next_step) {
    return outer == Place::on_path && !is_next_step ? Place::elsewhere : outer;
  }

  bool visit_object(od::value& value, size_t depth, Place place) {
    od::object object;
    if (failed(value.get_object().get(object))) return false;
    write(place, "{");
    size_t count = 0;
    for (auto field : object) {
      std::string_view key;
      if (failed(field.unescaped_key().get(key))) return false;
      if (count++ > 0) write(place, ",");
      if (place == Place::in_target) write_json_string(key, *out_);
      write(place, ":");
      const bool is_next = place == Place::on_path && !steps_[depth].index && steps_[depth].key == key;
      if (!visit(field.value(), depth + 1, place_within(place, is_next))) return false;
    }
    write(place, "}");
    return true;
  }

  bool visit_array(od::value& value, size_t depth, Place place) {
    od::array array;
    if (failed(value.get_array().get(array))) return false;
    write(place, "[");
    size_t count = 0;
    for (auto item : array) {
      const bool is_next = place == Place::on_path && steps_[depth].index == count;
      if (count++ > 0) write(place, ",");
      if (!visit(item, depth + 1, place_within(place, is_next))) return false;
    }
    write(place, "]");
    return true;
  }

  od::parser parser_;
  Encoder wrapped_;
  std::span<const JsonPath::Step> steps_;
  Encoder* out_ = nullptr;
  Found found_ = Found::nothing;
};

JsonFinder::JsonFinder() : walker_(std::make_unique<Walker>()) {}
JsonFinder::~JsonFinder() = default;

JsonFinder::Found JsonFinder::find(std::string_view text, const JsonPath& path, Encoder& out) {
  return walker_->find(text, path, out);
}

}  // namespace millrace::sql
