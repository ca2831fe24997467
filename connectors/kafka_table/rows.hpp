#pragma once

#include <millrace/connectors/kafka/write.hpp>
#include <millrace/connectors/kafka_table/envelope.hpp>
#include <millrace/connectors/kafka_table/settings.hpp>
#include <millrace/connectors/tables/text_shape.hpp>

// From messages to records, and back. Both functions throw GraphError, and their results borrow nothing.

namespace millrace::kafka_table {

/// `fields` is the shape of the envelope's. `not_null` has positions of its columns.
kafka::Shape reading(const Settings& settings, const Envelope& envelope, const tables::TextShape& fields,
                     const std::vector<size_t>& not_null, const std::vector<sql::Wanted>& wanted);

/// `key` has the positions of the columns that make a message's key. A row that is removed becomes a tombstone.
MessageMapping writing(const Settings& settings, tables::Format format, const sql::Result& result,
                       const std::optional<std::vector<size_t>>& key);

}  // namespace millrace::kafka_table
