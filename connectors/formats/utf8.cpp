#include <millrace/connectors/formats/utf8.hpp>

#include <simdjson.h>

namespace millrace::detail {

bool is_utf8_beyond_ascii(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace millrace::detail
