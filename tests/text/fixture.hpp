#pragma once

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/model/pipeline.hpp>

#include "support/files.hpp"

#include <doctest/doctest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

using doctest::Contains;
using Lines = std::vector<std::string>;
using Files = std::map<std::string, std::string>;

/// Every file in a folder, hidden ones too, with its contents.
Files files_in(const std::string& folder);

/// "0\n1\n" and so on.
std::string numbered_lines(int count);

/// What `read` gives, in order, with an LF after each record.
std::string read_through(const mr::TextIO::Read& read, const mr::PipelineOptions& options = {});

/// Waits for a condition, and fails the test if it does not come within a minute.
void await(const std::function<bool()>& condition);

/// Puts a file in the place of a standard stream for as long as it lives.
class Redirect {
 public:
  Redirect(int stream, int replacement);
  Redirect(const Redirect&) = delete;
  Redirect& operator=(const Redirect&) = delete;
  ~Redirect();

 private:
  int stream_;
  mr::Descriptor saved_;
};
