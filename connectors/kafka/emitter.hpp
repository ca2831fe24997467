#pragma once

#include <millrace/connectors/kafka/haul.hpp>
#include <millrace/connectors/kafka/read_split.hpp>

namespace millrace::kafka {

/// Some records of one partition.
struct Slice {
  const KafkaPartition* partition = nullptr;
  const Haul* haul = nullptr;
  size_t begin = 0;
  size_t end = 0;
};

/// Before they are emitted. False if that has to wait: see AnyMessageFormat::prepare.
bool prepare_formats(const Shape& shape, const Slice& slice);

/// Turns records into elements on one lane.
class alignas(64) Emitter final : private RecordOrigin {
 public:
  /// It borrows the plan.
  explicit Emitter(const ReadPlan& plan);

  /// One that does not fit its format is a bad record.
  void emit(const Slice& slice, const Turn& turn);

 private:
  bool decode(size_t row, void* slot) const;
  std::string place(size_t row) const override;
  std::string_view record(size_t row) const override { return values_[row]; }

  const Shape& shape_;
  const bool needs_timestamps_;
  Decoders decoders_;
  Slice slice_;
  std::vector<std::string_view> values_;
};

}  // namespace millrace::kafka
