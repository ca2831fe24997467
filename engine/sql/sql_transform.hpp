#pragma once

#include <millrace/engine/sql/api/collections.hpp>
#include <millrace/engine/sql/api/user_functions.hpp>
#include <millrace/engine/sql/session.hpp>

namespace millrace {

/// One line of a changelog.
template <class T>
struct Changed {
  sql::Change change = sql::Change::insert;
  T row{};

  bool operator==(const Changed&) const = default;
  BOOST_DESCRIBE_CLASS(Changed, (), (change, row), (), ())
};

template <Element T>
class TypedSqlTransform;

/// A SQL query as a transform, which gives Rows. The PCollection that it is applied to is the table PCOLLECTION. Every
/// setting returns a changed copy.
class SqlTransform {
 public:
  /// Statements that create tables and views, or insert, may come before the query. Throws SqlError.
  static SqlTransform query(std::string text) { return SqlTransform(std::move(text)); }
  static const char* name() { return "Sql"; }

  template <class T>
  SqlTransform with_input(const std::string& table, const PCollection<T>& input) const {
    if constexpr (std::same_as<T, Row>) {
      return with_collection(table, input, detail::LaidOut::of(input));
    } else {
      return with_collection(table, input, sql::laid_out<T>());
    }
  }

  /// `fn` is deterministic, and threads call it at once. It is not called with a NULL, and the result is NULL then,
  /// unless that parameter is a std::optional.
  template <detail::HasParameters Fn>
  SqlTransform with_function(const std::string& function, Fn fn) const {
    return with_erased(function, sql::erase_function(std::move(fn), detail::Parameters<Fn>()));
  }
  /// A CombineFn of Ts. It skips NULLs unless T is a std::optional.
  template <class T, CombineFnOf<T> Fn>
  SqlTransform with_aggregate(const std::string& function, Fn fn) const {
    return with_erased(function, sql::UserAggregate{&layout_of<T>(), &layout_of<detail::CombinedBy<Fn>>(),
                                                    std::make_shared<sql::TypedUserCombiner<T, Fn>>(std::move(fn))});
  }

  /// The value of `:name`. It is never read as SQL.
  template <class T>
  SqlTransform with_parameter(const std::string& parameter, const T& value) const {
    const detail::Owned<decltype(value)> owned(value);
    return with_constant(parameter, sql::user_constant(layout_of<detail::Owned<decltype(value)>>(), &owned));
  }
  /// The value of each `?` in turn.
  template <class... T>
  SqlTransform with_parameters(const T&... values) const {
    SqlTransform changed = *this;
    int number = 0;
    ((changed = changed.with_parameter(std::to_string(++number), values)), ...);
    return changed;
  }

  /// Lets statements name such tables, such as those of text_table_type().
  SqlTransform with_table_type(sql::TableType type) const;
  SqlTransform with_settings(const sql::Settings& settings) const;

  /// Gives Ts instead: see sql::to_elements().
  template <Element T>
  TypedSqlTransform<T> as() const {
    return {*this, {sql::laid_out<T>()}};
  }
  /// Gives a changelog, which a query that updates its results needs. That of any other has only inserts.
  template <Element T = Row>
  TypedSqlTransform<Changed<T>> changes() const {
    const auto open = [](void* slot, sql::Change change) -> void* {
      static_cast<Changed<T>*>(slot)->change = change;
      return &static_cast<Changed<T>*>(slot)->row;
    };
    return {*this, {sql::laid_out<T>(), element_type<Changed<T>>(), open}};
  }

  template <class Input>
  PCollection<Row> expand(const Input& input) const {
    return PCollection<Row>(apply(input, {sql::laid_out<Row>()}));
  }

 private:
  template <Element T>
  friend class TypedSqlTransform;

  explicit SqlTransform(std::string text);
  SqlTransform with_collection(const std::string& table, const AnyCollection& input,
                               const detail::LaidOut& elements) const;
  SqlTransform with_erased(const std::string& function, sql::UserFunction erased) const;
  SqlTransform with_erased(const std::string& function, sql::UserAggregate erased) const;
  SqlTransform with_constant(const std::string& parameter, sql::ExprPtr value) const;

  template <class T>
  AnyCollection apply(const PCollection<T>& input, const sql::ResultElements& elements) const {
    return with_input("PCOLLECTION", input).apply(input.pipeline(), elements);
  }
  AnyCollection apply(const PBegin& begin, const sql::ResultElements& elements) const;

  sql::Script script_;
  sql::Catalog catalog_;
  sql::Settings settings_;
};

template <Element T>
class TypedSqlTransform {
 public:
  TypedSqlTransform(SqlTransform query, sql::ResultElements elements)
      : query_(std::move(query)), elements_(std::move(elements)) {}
  static const char* name() { return SqlTransform::name(); }

  template <class Input>
  PCollection<T> expand(const Input& input) const {
    return PCollection<T>(query_.apply(input, elements_));
  }

 private:
  SqlTransform query_;
  sql::ResultElements elements_;
};

}  // namespace millrace
