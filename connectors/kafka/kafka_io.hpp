#pragma once

// All of KafkaIO. Link millrace::kafka. docs/kafka.md is the manual.

#include <millrace/connectors/kafka/avro.hpp>
#include <millrace/connectors/kafka/connection.hpp>
#include <millrace/connectors/kafka/formats.hpp>
#include <millrace/connectors/kafka/protobuf.hpp>
#include <millrace/connectors/kafka/read.hpp>
#include <millrace/connectors/kafka/record.hpp>
#include <millrace/connectors/kafka/write.hpp>
