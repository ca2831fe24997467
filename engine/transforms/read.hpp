#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace {

/// One empty element, at the minimum timestamp in the global window: where every source begins.
struct Impulse {
  PCollection<Bytes> expand(const PBegin& begin) const;
};

enum class SourceKind : uint8_t {
  finite,
  /// Its splits give the timestamps and the watermark.
  endless,
  /// Its records need WithTimestamps before they can be windowed.
  endless_without_event_time,
};

struct SourceDefinition {
  std::shared_ptr<const Source> source;
  SourceKind kind = SourceKind::finite;
  /// See TransformNode::payload.
  std::string payload;
};

namespace detail {
AnyCollection define_read(const AnyCollection& input, ElementTypePtr type, const SourceDefinition& definition);
}

/// A splittable ParDo: gives each input element to a Source, and reads its splits, which emit Ts. At the start of a
/// pipeline its input is an Impulse.
template <Element T>
class Read {
 public:
  explicit Read(SourceDefinition definition, ElementTypePtr type = element_type<T>())
      : definition_(std::move(definition)), type_(std::move(type)) {}

  PCollection<T> expand(const PBegin& begin) const { return begin | Impulse() | *this; }
  PCollection<T> expand(const AnyCollection& input) const {
    return PCollection<T>(detail::define_read(input, type_, definition_));
  }

 private:
  SourceDefinition definition_;
  ElementTypePtr type_;
};

}  // namespace millrace
