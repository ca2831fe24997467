#pragma once

#include <millrace/engine/sql/bind/projection.hpp>

// These throw GraphError, without a position.

namespace millrace::sql::bind {

/// A window as its function is written.
struct WindowCall {
  /// TUMBLE, HOP or SESSION.
  std::string name;
  /// The time, then constant intervals.
  Exprs args;

  /// With new columns. The time's is one of `input`, or comes from `projection`.
  WindowSpec spec(const Attributes& input, Projection& projection) const;
};

/// The last instant of the window that ends at `end`.
ExprPtr last_instant(const Attribute& end);
/// Of a constant, which is `what`.
Duration duration_of(const ExprPtr& interval, std::string_view what);

}  // namespace millrace::sql::bind
