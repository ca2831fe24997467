#pragma once

#include <string>

namespace millrace::portable {

/// Whether something at HOST:PORT accepts a connection within two seconds. It is sent nothing.
bool accepts_connections(const std::string& endpoint);

}  // namespace millrace::portable
