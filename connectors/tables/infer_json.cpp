#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/tables/inference.hpp>
#include <millrace/connectors/tables/type_guess.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <map>

namespace millrace::tables {
namespace {

/// Anything deeper stays JSON text, which keeps a type within what a Schema can hold.
constexpr int kDeepest = 16;

/// Takes one level of a value apart, into the JSON text of each part. A null is a null Cell.
class Splitter {
 public:
  Splitter() {
    object_.members[1].layout.is_json = true;
    array_.members[0].layout.is_json = true;
  }

  /// Keys and values in turn.
  std::span<const Cell> entries(std::string_view text) { return parts(text, object_); }
  std::span<const Cell> items(std::string_view text) { return parts(text, array_); }

 private:
  std::span<const Cell> parts(std::string_view text, const Layout& layout) {
    Cell cell = Cell::null();
    storage_.borrow_from(text);
    reader_.read_padded(text, layout, &cell);
    return cell.is_null() ? std::span<const Cell>() : cell.items();
  }

  Layout object_ = sql::cell_layout(sql::Type::map(sql::TypeId::varchar, sql::TypeId::varchar));
  Layout array_ = sql::cell_layout(sql::Type::array(sql::TypeId::varchar));
  JsonReader reader_;
  StringArena arena_;
  CellStorage storage_{arena_};
};

/// All the values at one place.
class Place {
 public:
  void add(std::string_view text, Splitter& splitter, int depth) {
    const char first = text[0];
    if (first != '{' && first != '[') return add_scalar(text);
    forms_ |= depth == kDeepest ? kMixed : first == '{' ? kObject : kArray;
    if (forms_ == kObject) add_object(text, splitter, depth);
    if (forms_ != kArray) return;
    inside_.resize(1);
    for (const Cell& item : splitter.items(text)) {
      if (!item.is_null()) inside_[0].add(item.text(), splitter, depth + 1);
    }
  }

  void add_object(std::string_view text, Splitter& splitter, int depth) {
    const std::span<const Cell> entries = splitter.entries(text);
    for (size_t i = 0, next = 0; i < entries.size(); i += 2, ++next) {
      const std::string_view key = entries[i].text();
      if (next >= inside_.size() || inside_[next].key_ != key) {
        next = positions_.emplace(key, inside_.size()).first->second;
        if (next == inside_.size()) inside_.emplace_back().key_ = key;
      }
      if (!entries[i + 1].is_null()) inside_[next].add(entries[i + 1].text(), splitter, depth + 1);
    }
  }

  sql::Columns columns(DateOrders& orders) const {
    sql::Columns columns;
    columns.reserve(inside_.size());
    for (const Place& place : inside_) columns.push_back({place.key_, place.type(orders)});
    return columns;
  }

 private:
  enum Form : uint8_t { kScalar = 1, kObject = 2, kArray = 4, kMixed = 7 };

  void add_scalar(std::string_view text) {
    forms_ |= kScalar;
    if (text[0] != '"') return guess_.add(text, TypeGuess::Origin::json_literal);
    std::string_view content = text.substr(1, text.size() - 2);
    std::string plain;
    // The one escape that a date may have.
    if (content.find("\\/") != std::string_view::npos) {
      plain = content;
      std::erase(plain, '\\');
      content = plain;
    }
    guess_.add(content, TypeGuess::Origin::json_string);
  }

  sql::Type type(DateOrders& orders) const {
    if (forms_ == kArray) return sql::Type::array(inside_[0].type(orders));
    if (forms_ == kObject && !inside_.empty()) {
      sql::Columns fields = columns(orders);
      if (fields.size() <= kMostFields) return sql::Type::row(std::move(fields));
      const auto like_first = [&](const sql::Column& field) { return field.type == fields[0].type; };
      const bool are_alike = std::all_of(fields.begin(), fields.end(), like_first);
      return sql::Type::map(sql::TypeId::varchar, are_alike ? fields[0].type : sql::TypeId::varchar);
    }
    if (forms_ != kScalar) return sql::TypeId::varchar;
    orders.add(guess_);
    return guess_.type();
  }

  std::string key_;
  unsigned forms_ = 0;
  TypeGuess guess_;
  /// An object's fields, or an array's one item.
  std::vector<Place> inside_;
  std::map<std::string, size_t> positions_;
};

}  // namespace

TextShape infer_json(std::span<const std::string_view> records) {
  TextShape shape{.format = Format::json, .is_guessed = true};
  Splitter splitter;
  Place top;
  std::string complaint;
  for (const std::string_view record : records) {
    try {
      top.add_object(record, splitter, 0);
      ++shape.sampled_rows;
    } catch (const BadRecord& error) {
      if (complaint.empty()) complaint = error.what();
    }
  }
  const bool is_document = !records.empty() && (records[0] == "{" || records[0].starts_with('['));
  if (is_document || (shape.sampled_rows == 0 && !complaint.empty())) {
    throw BadRecord("JSON Lines has one object on each line, but " +
                    (is_document ? "this is an array or is spread over lines; jq -c writes it so"
                                 : "the first is refused: " + complaint));
  }
  DateOrders orders;
  shape.columns = top.columns(orders);
  shape.date_order = orders.agreed();
  return shape;
}

}  // namespace millrace::tables
