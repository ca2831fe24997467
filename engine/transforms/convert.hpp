#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/schema/row.hpp>

namespace millrace {

/// The elements of a PCollection<Row> whose schema the graph knows. They have Beam's standard row coder.
ElementTypePtr row_type(const Schema& schema);

/// Known for Rows that were read or converted with a schema, and for as long as transforms only select or move them.
std::optional<Schema> schema_of(const PCollection<Row>& rows);

namespace detail {

/// An element type with its layout, which is null for Rows of no known schema.
struct LaidOut {
  ElementTypePtr type;
  std::shared_ptr<const Layout> layout;
  bool is_row = false;

  static LaidOut rows(const Schema& schema);
  static LaidOut of(const PCollection<Row>& rows);

  /// A batch holds a string as a view, which has no layout.
  template <Element T>
    requires(!std::same_as<T, std::string> && !std::same_as<T, Row>)
  static LaidOut of() {
    return {element_type<T>(), borrow(layout_of<T>())};
  }
  template <Element T>
  static LaidOut of(const PCollection<T>&) {
    return of<T>();
  }

  /// Layouts of C++ types last as long as the program.
  static std::shared_ptr<const Layout> borrow(const Layout& layout);
};

template <class T>
concept HasFields = Record<T> || std::same_as<T, Row>;

/// Without a target, gives Rows of the input's own schema.
AnyCollection convert(const AnyCollection& input, const LaidOut& from, const std::optional<LaidOut>& to);

}  // namespace detail

/// Between structs and Rows. Fields are matched by name; those that the target lacks are dropped, and its optional ones
/// may be missing. An element that does not fit is a bad record.
namespace Convert {

template <class Out>
class To {
 public:
  explicit To(std::optional<detail::LaidOut> target) : target_(std::move(target)) {}
  static const char* name() { return "Convert"; }

  template <detail::HasFields In>
  PCollection<Out> expand(const PCollection<In>& input) const {
    return PCollection<Out>(detail::convert(input, detail::LaidOut::of(input), target_));
  }

 private:
  std::optional<detail::LaidOut> target_;
};

template <detail::Record T>
To<T> to() {
  return To<T>(detail::LaidOut::of<T>());
}
inline To<Row> to_rows() { return To<Row>(std::nullopt); }
/// Also tells the graph the schema of Rows that a function made.
inline To<Row> to_rows(const Schema& schema) { return To<Row>(detail::LaidOut::rows(schema)); }

}  // namespace Convert
}  // namespace millrace
