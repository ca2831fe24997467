#include <millrace/connectors/cloud/document.hpp>

#include <boost/property_tree/detail/rapidxml.hpp>
#include <simdjson.h>

namespace millrace::cloud {

struct Document::Node {
  std::string name;
  std::string text;
  /// Each item of an array is a child with the array's name.
  std::vector<Node> children;
};

namespace {

namespace xml = boost::property_tree::detail::rapidxml;

constexpr size_t kDeepest = 32;
const std::string kNothing;

void add_json(Document::Node& parent, std::string_view name, simdjson::dom::element value) {
  if (simdjson::dom::array items; value.get(items) == simdjson::SUCCESS) {
    for (const simdjson::dom::element item : items) add_json(parent, name, item);
    return;
  }
  Document::Node node{.name = std::string(name)};
  if (simdjson::dom::object members; value.get(members) == simdjson::SUCCESS) {
    for (const auto& [key, member] : members) add_json(node, key, member);
  } else if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
    node.text = text;
  } else if (!value.is_null()) {
    node.text = simdjson::minify(value);
  }
  parent.children.push_back(std::move(node));
}

Document::Node node_of(const xml::xml_node<>& element) {
  Document::Node node{.name = {element.name(), element.name_size()}, .text = {element.value(), element.value_size()}};
  for (const xml::xml_node<>* child = element.first_node(); child != nullptr; child = child->next_sibling()) {
    if (child->type() == xml::node_element) node.children.push_back(node_of(*child));
  }
  return node;
}

constexpr size_t kNowhere = std::string_view::npos;

/// Where the > of the start tag at `at` is, or kNowhere. An attribute's value may hold another.
size_t end_of_start_tag(std::string_view text, size_t at) {
  const size_t name_end = text.find_first_of(" \t\r\n/>", at);
  for (at = text.find_first_of("=>", name_end); at != kNowhere && text[at] == '='; at = text.find_first_of("=>", at)) {
    const size_t quote = text.find_first_of("\"'", at);
    at = quote == kNowhere ? kNowhere : text.find(text[quote], quote + 1);
  }
  return at;
}

/// The parser recurses, and has no limit of its own. No store declares a document type, so that is refused unread.
bool is_safe_to_parse(std::string_view text) {
  size_t depth = 0;
  for (size_t at = text.find('<'); at != kNowhere; at = text.find('<', at)) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("<!--")) {
      at = text.find("-->", at + 4);
    } else if (rest.starts_with("<![CDATA[")) {
      at = text.find("]]>", at);
    } else if (rest.starts_with("<?")) {
      at = text.find("?>", at + 2);
    } else if (rest.starts_with("</")) {
      depth -= depth > 0 ? 1 : 0;
      ++at;
    } else {
      at = end_of_start_tag(text, at);
      if (rest.starts_with("<!") || at == kNowhere) return false;
      depth += text[at - 1] == '/' ? 0 : 1;
      if (depth > kDeepest) return false;
    }
  }
  return true;
}

}  // namespace

Document Document::from_json(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (text.empty() || parser.allocate(text.size(), kDeepest) != simdjson::SUCCESS ||
      parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS || !root.is_object()) {
    return Document(nullptr);
  }
  Node holder;
  add_json(holder, "", root);
  return Document(std::make_shared<const Node>(std::move(holder.children.front())));
}

Document Document::from_xml(const std::string& text) {
  if (!is_safe_to_parse(text)) return Document(nullptr);
  std::string parsed = text;
  const auto document = std::make_unique<xml::xml_document<>>();
  try {
    document->parse<xml::parse_validate_closing_tags>(parsed.data());
  } catch (const xml::parse_error&) {
    return Document(nullptr);
  }
  const xml::xml_node<>* const root = document->first_node();
  return Document(root != nullptr ? std::make_shared<const Node>(node_of(*root)) : nullptr);
}

const std::string& Document::name() const { return node_ ? node_->name : kNothing; }
const std::string& Document::text() const { return node_ ? node_->text : kNothing; }

Document Document::operator[](std::string_view name) const {
  const std::vector<Document> found = all(name);
  return found.empty() ? Document(nullptr) : found.front();
}

std::vector<Document> Document::all(std::string_view name) const {
  std::vector<Document> found;
  if (!node_) return found;
  for (const Node& child : node_->children) {
    if (child.name == name) found.push_back(Document({node_, &child}));
  }
  return found;
}

}  // namespace millrace::cloud
