#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::cloud {

/// A service's answer or a file of credentials, in JSON or XML, or a part of one. What is missing reads as empty.
class Document {
 public:
  /// Text that is malformed, or nested deeper than any such document, gives an empty one.
  static Document from_json(std::string_view text);
  /// The root element.
  static Document from_xml(const std::string& text);

  bool empty() const { return !node_; }
  /// Of an element.
  const std::string& name() const;
  /// The text of a scalar or an element.
  const std::string& text() const;
  /// The first member or child element of that name.
  Document operator[](std::string_view name) const;
  /// The items of the array of that name, or all such child elements.
  std::vector<Document> all(std::string_view name) const;

  struct Node;

 private:
  explicit Document(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

}  // namespace millrace::cloud
