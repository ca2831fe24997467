#pragma once

#include <millrace/connectors/formats/csv_options.hpp>
#include <millrace/connectors/kafka/message_format.hpp>

namespace millrace {
namespace detail {

AnyMessageFormat json_messages(const LaidOut& elements, const TextRules& rules);
AnyMessageFormat csv_messages(const LaidOut& elements, const CsvOptions& options);

}  // namespace detail

/// The formats of keys and values. Each serves for reading and for writing. docs/kafka.md has the details.
namespace KafkaFormat {

/// The bytes as they are.
MessageFormat<Bytes> bytes();
/// UTF-8. Anything else is a bad record when it is read.
MessageFormat<std::string> text();

/// One JSON value in each message.
template <Element T>
MessageFormat<T> json(const TextRules& rules = {}) {
  return {detail::json_messages(detail::LaidOut::of<T>(), rules)};
}
MessageFormat<Row> json(const Schema& schema, const TextRules& rules = {});

/// One CSV record in each message, whose cells are the fields in their order. There is no header.
template <detail::Record T>
MessageFormat<T> csv(const CsvOptions& options = {}) {
  return {detail::csv_messages(detail::LaidOut::of<T>(), options)};
}
MessageFormat<Row> csv(const Schema& schema, const CsvOptions& options = {});

}  // namespace KafkaFormat
}  // namespace millrace
