#pragma once

#include <millrace/engine/options/option_field.hpp>

#include <span>
#include <string>
#include <string_view>

// The syntax of a command line.

namespace millrace::detail {

/// --inputFile for input_file.
std::string flag_of(const OptionField& field);
/// --passwordFile for the secret password.
std::string file_flag_of(const OptionField& field);
/// Whether `--name` would set `field`.
bool answers_to(const OptionField& field, std::string_view name);

/// Its entry in --help.
std::string help_line(const OptionField& field);

/// Protects the commas of one item of a list.
std::string escape_item(std::string_view item);

/// Sets each field from its flag, else from its environment variable. No error quotes what could be a secret.
void apply_flags(std::span<const OptionField> fields, std::span<const char* const> arguments);

}  // namespace millrace::detail
