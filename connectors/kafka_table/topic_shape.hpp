#pragma once

#include <millrace/connectors/kafka_table/settings.hpp>
#include <millrace/connectors/tables/text_shape.hpp>

namespace millrace::kafka_table {

/// The format and the fields of a topic's values, from a sample of them where the definition leaves anything open. The
/// format of the result means nothing for Avro. Throws Error.
tables::TextShape infer_topic(const Settings& settings, const sql::Columns& declared);

}  // namespace millrace::kafka_table
