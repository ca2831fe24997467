#pragma once

#include <millrace/engine/schema/row.hpp>

namespace millrace::sql {

/// Copies values between a C++ type and cells, either way. One thread at a time uses it.
class Transcoder {
 public:
  Transcoder(Layout from, Layout to);

  /// False, with nothing written, for a NULL that the target cannot hold. Throws BadRecord if a value does not fit.
  /// Cells are written under a CellStorage.
  bool operator()(const void* from_slot, void* to_slot);

 private:
  enum class Method : uint8_t { count, real, text, by_value };

  Layout from_;
  Layout to_;
  Method method_ = Method::by_value;
  /// Counts of the target in one of the source.
  int64_t factor_ = 1;
  Encoder scratch_;
  Value value_;
};

}  // namespace millrace::sql
