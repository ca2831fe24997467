#pragma once

#include <millrace/engine/sql/catalog/table.hpp>
#include <millrace/engine/transforms/convert.hpp>

// Between PCollections and records.

namespace millrace::sql {

/// An element type as SQL sees it. Strings have no layout, nor do Rows of no known schema.
template <Element T>
detail::LaidOut laid_out() {
  if constexpr (std::same_as<T, std::string> || std::same_as<T, Row>) {
    return {element_type<T>(), nullptr, std::same_as<T, Row>};
  } else {
    return detail::LaidOut::of<T>();
  }
}

/// A column for each field of an element, or else one, `value`.
TablePtr collection_table(const AnyCollection& input, const detail::LaidOut& elements);

struct ResultElements {
  /// Without a layout, Rows get the result's own columns.
  detail::LaidOut rows;
  /// If an element holds a Change besides its row: its type, and a function that notes the change and gives the row.
  ElementTypePtr changed_type;
  void* (*open_changed)(void* slot, Change change) = nullptr;
};

/// Fields take the columns of their names, and a tuple's take them in order. Anything else takes the only column.
AnyCollection to_elements(const Result& result, ResultElements elements);

}  // namespace millrace::sql
