#pragma once

#include <millrace/connectors/kafka/avro/types.hpp>

namespace millrace::avro {

/// Writes anything that has a Layout under one schema. Fields are matched by name; those that the layout lacks are
/// null. Used by one thread at a time.
class Writer {
 public:
  /// Borrows the layout. Throws BadRecord, naming the field, if no value could fit the schema or a field would be lost.
  Writer(std::shared_ptr<const Types> schema, const Layout& layout);
  ~Writer();

  /// Throws BadRecord for a value that does not fit.
  void write(const void* slot, Encoder& out);

 private:
  struct Step;

  static Step plan(const Type& type, const Layout& layout);
  static void plan_record(Step& step);
  void write(const Step& step, const void* slot, Encoder& out);
  void write_items(const Step& step, const void* content, Encoder& out);
  void write_record(const Step& step, const void* base, Encoder& out);
  std::string_view bytes_of(const Layout& layout, const void* content, bool as_text);

  std::shared_ptr<const Types> schema_;
  std::unique_ptr<const Step> root_;
  Encoder scratch_;
};

}  // namespace millrace::avro
