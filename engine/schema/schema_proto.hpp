#pragma once

#include <millrace/engine/schema/schema.hpp>

/// The wire form of Beam's schema.proto, which is small enough not to need the protobuf library.
namespace millrace::detail {

enum class SchemaIds { write, omit };

std::string write_schema(const Schema& schema, SchemaIds ids);
Schema read_schema(std::string_view bytes);

}  // namespace millrace::detail
