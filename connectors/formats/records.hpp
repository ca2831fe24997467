#pragma once

#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/transforms/convert.hpp>

#include <mutex>

// What the JSON and CSV transforms share.

namespace millrace {

template <Element T>
class ReadRecords : public FileReadSettings<ReadRecords<T>> {
 public:
  ReadRecords(const char* name, std::string pattern, FileFormat format)
      : name_(name), pattern_(std::move(pattern)), format_(std::move(format)) {}

  const char* name() const { return name_; }
  PCollection<T> expand(const PBegin& begin) const {
    return PCollection<T>(read_files(begin, pattern_, this->read_options(), format_));
  }

 private:
  const char* name_;
  std::string pattern_;
  FileFormat format_;
};

namespace detail {

/// For FileDecoder::decode. `read(record, slot)` overwrites the slot, returns false for a record that holds no element,
/// or throws BadRecord.
template <class Read>
void decode_records(const Batch& records, NodeContext& context, Read read) {
  Outlet& out = context.output();
  out.begin(records);
  for (size_t row = 0; row < records.size; ++row) {
    const std::string_view record = records.values<std::string>()[row];
    void* const slot = out.untyped_room_for(1);
    try {
      if (read(record, slot)) out.added(1);
    } catch (const BadRecord& error) {
      context.reject_record(records.origin->place(row), record, error.what());
    }
    out.end_row();
  }
  out.flush();
}

/// Lends readers to the lanes that decode, so that what one has learnt outlasts a batch. Thread-safe.
template <class Reader>
class ReaderPool {
 public:
  /// Calls `use` with a reader of its own, which `make` makes if none is free.
  template <class Make, class Use>
  void lend(Make make, Use use) {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Reader> reader = free_.empty() ? make() : std::move(free_.back());
    if (!free_.empty()) free_.pop_back();
    lock.unlock();
    use(*reader);
    lock.lock();
    free_.push_back(std::move(reader));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Reader>> free_;
};

/// Appends the text of the element in a slot, or throws BadRecord. Each lane has a copy.
using FormatRecord = std::function<void(const void* slot, Encoder& out)>;

/// Defines the transform that is being applied as one that makes a string of each element.
PCollection<std::string> format_records(const AnyCollection& input, FormatRecord format, std::string description);

/// Applies that, then writes each string as a line, below the header if there is one.
void write_records(const AnyCollection& input, FormatRecord format, std::string description, const std::string& prefix,
                   const FileWriteOptions& options, const std::optional<std::string>& header);

/// For a graph's fingerprint.
std::string describe(const TextRules& rules);

}  // namespace detail
}  // namespace millrace
