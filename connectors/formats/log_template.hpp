#pragma once

#include <millrace/connectors/formats/log_columns.hpp>

namespace millrace::logs {

/// A web server's line: values with fixed text between them.
struct Template {
  struct Value {
    size_t column = 0;
    /// The text that ends it. Only the last value may have none.
    std::string end;
    /// "-" is null.
    bool is_nullable = true;
    /// `end` is not looked for in this many bytes.
    size_t min_size = 0;
    /// Several, as in "502, 200" or "a : b".
    bool is_list = false;
  };

  /// The column that holds the request line, and the first of three that get its method, path and protocol.
  struct Request {
    size_t line;
    size_t parts;
  };

  std::string start;
  std::vector<Value> values;
  std::optional<Request> request;
  bool has_escapes = true;
  /// If set, a line needs only this many values, and may go on otherwise than the template does.
  std::optional<size_t> required;
  /// What messages call the format.
  std::string shape;
};

/// `columns` are those that the template's numbers stand for.
std::unique_ptr<Splitter> template_splitter(Template format, const Schema& columns);

}  // namespace millrace::logs
