#pragma once

// All that a test of a pipeline needs.

#include <millrace/engine/millrace.hpp>
#include <millrace/engine/testing/passert.hpp>
#include <millrace/engine/testing/test_pipeline.hpp>
#include <millrace/engine/testing/test_stream.hpp>
