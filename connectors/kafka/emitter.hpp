#pragma once

#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/connectors/kafka/read_split.hpp>

namespace millrace::kafka {

/// Turns messages into elements on one lane.
class alignas(64) Emitter final : private RecordOrigin {
 public:
  /// It borrows the plan.
  explicit Emitter(const ReadPlan& plan);

  /// For the caller to fill with consecutive records of one partition.
  std::vector<Message>& messages() { return messages_; }
  /// Emits those and destroys them. One that does not fit its format is a bad record.
  void emit(const KafkaPartition& partition, Turn& turn);

 private:
  void copy_payloads(Encoder& copies);
  bool decode(size_t row, void* slot) const;
  std::string place(size_t row) const override;
  std::string_view record(size_t row) const override { return values_[row]; }

  const Shape& shape_;
  const bool needs_timestamps_;
  Decoders decoders_;
  const KafkaPartition* partition_ = nullptr;
  std::vector<Message> messages_;
  std::vector<std::string_view> keys_;
  std::vector<std::string_view> values_;
  std::vector<Timestamp> timestamps_;
};

}  // namespace millrace::kafka
