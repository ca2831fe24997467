#pragma once

// All of DatabaseIO. Link millrace::database.

#include <millrace/connectors/database/read.hpp>
#include <millrace/connectors/database/write.hpp>
