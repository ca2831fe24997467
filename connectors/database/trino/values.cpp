#include <millrace/connectors/database/slots.hpp>
#include <millrace/connectors/database/trino/values.hpp>
#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/http/url.hpp>

#include <simdjson.h>

namespace millrace::database::trino {
namespace {

namespace od = simdjson::ondemand;

/// Where a column, or a part of one, goes.
struct Route {
  const Column* column = nullptr;
  /// Null for a row's field that is not wanted.
  const Layout::Member* member = nullptr;
  /// One for each of the column's parts.
  std::vector<Route> parts;
};

Route route_of(const Column& column, const Layout::Member& member) {
  Route route{&column, &member, std::vector<Route>(column.parts.size())};
  const Layout& layout = member.layout;
  for (size_t i = 0; i < layout.members.size() && column.kind == layout.type.kind; ++i) {
    const Column* const part = part_for(column, layout, i);
    route.parts[static_cast<size_t>(part - column.parts.data())] = route_of(*part, layout.members[i]);
  }
  return route;
}

std::string_view json_text(od::value value, char first) {
  if (first == '[') return http::trimmed(value.get_array().value().raw_json());
  return http::trimmed(first == '{' ? value.get_object().value().raw_json().value() : value.raw_json_token());
}

/// Calls `write` with each of a JSON array's or object's entries, and the slot of a new item.
template <class Container, class Write>
void fill_from(Container container, const Layout& layout, void* slot, Write write) {
  auto at = container.begin().value();
  const auto end = container.end().value();
  size_t count = 0;
  const auto more = [&] {
    if (count++ > 0) ++at;
    return at != end;
  };
  fill_items(layout, layout.open(slot), more, [&](void* item) {
    try {
      write(*at, item);
    } catch (const BadRecord&) {
      rethrow_in_item(count - 1);
    }
  });
}

class JsonDecoder final : public RowDecoder {
 public:
  JsonDecoder(std::vector<Column> columns, const Layout& layout) : columns_(std::move(columns)), layout_(layout) {
    for (size_t i = 0; i < columns_.size(); ++i) routes_.push_back(route_of(columns_[i], layout.members[i]));
  }

  void decode(std::string_view row, void* slot) override {
    void* const base = layout_.open(slot);
    if (routes_.empty()) return;
    try {
      od::document document = parser_.iterate(row.data(), row.size(), row.size() + kPadding);
      read_fields(document.get_array(), routes_, base);
    } catch (const simdjson::simdjson_error&) {
      throw BadRecord("the server sent a value that is not of its column's type");
    }
  }

 private:
  void read_fields(od::array values, const std::vector<Route>& routes, void* base) {
    size_t count = 0;
    for (const od::value value : values) {
      if (count == routes.size()) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
      const Route& route = routes[count++];
      try {
        if (route.member != nullptr) read(value, route, base);
      } catch (const BadRecord&) {
        rethrow_in_field(route.member->name);
      }
    }
    if (count != routes.size()) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
  }

  void read(od::value value, const Route& route, void* base) {
    const Layout& layout = route.member->layout;
    void* const slot = route.member->slot(base);
    const char first = *value.raw_json_token().data();
    if (first == 'n') return store_null(layout, slot);
    if (route.column->kind == Kind::string && first == '"' && (!layout.is_json || route.column->base == "json"))
      return read_text(value.get_string(), route, slot);
    if (layout.is_json) return json_.read(json_text(value, first), layout, slot);
    if (is_scalar(layout.type.kind) || route.column->kind == Kind::string)
      return read_text(first == '"' ? value.get_string().value() : json_text(value, first), route, slot);
    if (first != '"') return read_parts(value, route, slot);
    // Presto sends an array, a map or a row as a string of its JSON.
    od::parser parser;
    const simdjson::padded_string text(value.get_string().value());
    od::document document = parser.iterate(text);
    read_parts(document.get_value(), route, slot);
  }

  void read_text(std::string_view text, const Route& route, void* slot) {
    const Layout& layout = route.member->layout;
    if (!is_scalar(layout.type.kind)) return json_.read(text, layout, slot);
    if (layout.type.kind == Kind::bytes && route.column->kind != Kind::bytes)
      return layout.store_bytes(text, layout.open(slot));
    read_scalar(layout, text, json_.rules(), layout.open(slot));
  }

  void read_parts(od::value value, const Route& route, void* slot) {
    const Layout& layout = route.member->layout;
    if (layout.type.kind == Kind::row) return read_fields(value.get_array(), route.parts, layout.open(slot));
    if (layout.type.kind == Kind::array) {
      return fill_from(value.get_array().value(), layout, slot,
                       [&](od::value entry, void* item) { read(entry, route.parts[0], item); });
    }
    fill_from(value.get_object().value(), layout, slot, [&](od::field entry, void* item) {
      read_text(entry.unescaped_key(), route.parts[0], route.parts[0].member->slot(item));
      read(entry.value(), route.parts[1], item);
    });
  }

  const std::vector<Column> columns_;
  const Layout& layout_;
  std::vector<Route> routes_;
  od::parser parser_;
  JsonReader json_;
};

}  // namespace

std::unique_ptr<RowDecoder> make_decoder(std::vector<Column> columns, const Layout& layout) {
  return std::make_unique<JsonDecoder>(std::move(columns), layout);
}

}  // namespace millrace::database::trino
