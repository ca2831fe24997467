#pragma once

#include <millrace/engine/coders/coders.hpp>

#include <boost/describe/class.hpp>

#include <string>

namespace millrace {

/// A record that a transform could not use, as it appears in a dead-letter output and in rejects/.
struct Reject {
  std::string transform;
  /// True if it came after its window had closed; false if it was at fault itself.
  bool late = false;
  std::string reason;
  /// Where the source read it, such as "access.log:8899", and its bytes there. Both are empty past a grouping.
  std::string origin;
  Bytes record;
  /// The element that the transform was given: as text, and through its coder.
  std::string element;
  Bytes encoded_element;

  /// The element, if T is the type of the transform's input.
  template <Codable T>
  T element_as() const {
    T value{};
    Decoder in(encoded_element.data);
    Coder<T>::decode(in, value);
    return value;
  }
};
BOOST_DESCRIBE_STRUCT(Reject, (), (transform, late, reason, origin, record, element, encoded_element))

}  // namespace millrace
