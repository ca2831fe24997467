#pragma once

#include <millrace/connectors/kafka/avro/types.hpp>

namespace millrace::avro {

/// Reads values that were written under one schema into anything that has a Layout. Fields are matched by name: those
/// that the layout lacks are skipped, and its optional ones may be missing. Used by one thread at a time.
class Reader {
 public:
  /// Borrows the layout. Where the two do not fit, only a value that gets there is refused.
  Reader(std::shared_ptr<const Types> schema, const Layout& layout);
  ~Reader();

  /// Overwrites `slot` from all of `bytes`. Throws BadRecord, naming the field and the cause.
  void read(std::string_view bytes, void* slot);

 private:
  struct Step;
  class Input;

  const Step& plan(const Type& type, const Layout& layout);
  void plan_record(Step& step);

  std::shared_ptr<const Types> schema_;
  std::map<std::pair<const Type*, const Layout*>, std::unique_ptr<Step>> steps_;
  const Step* root_;
};

}  // namespace millrace::avro
