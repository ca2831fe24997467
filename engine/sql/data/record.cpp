#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/data/record.hpp>

namespace millrace::sql {

namespace {

class RecordColumn final : public millrace::Column {
 public:
  RecordColumn(const Columns& columns, const RecordCodec& codec)
      : columns_(columns), codec_(codec), width_(width_of(columns)) {}

  void* reserve(size_t count) override {
    if (count * width_ > cells_.size()) cells_.resize(std::max(count * width_, 2 * cells_.size()));
    return cells_.data();
  }
  const void* slots(size_t first) const override { return cells_.data() + (first * width_); }

  void assign(size_t first, const Batch& from, Selection rows, StringArena* arena) override {
    const size_t width = width_;
    const Records records(from, width);
    Cell* const to = cells_.data() + (first * width);
    if (rows.list == nullptr) {
      std::copy_n(records.cells, rows.size * width, to);
    } else {
      for (size_t i = 0; i < rows.size; ++i) {
        const Cell* const record = records[rows.list[i]];
        for (size_t at = 0; at < width; ++at) to[(i * width) + at] = record[at];
      }
    }
    for (size_t at = 0; arena != nullptr && at < columns_.size(); ++at) {
      const Type& type = columns_[at].type;
      if (!type.is_indirect()) continue;
      const bool is_text = type.storage() == Storage::text;
      for (size_t i = 0; i < rows.size; ++i) {
        Cell& cell = to[(i * width) + at];
        if (!is_text || cell.is_null()) {
          cell = copy(type, cell, *arena);
          continue;
        }
        char* const text = arena->allocate(cell.text().size());
        copy_padded(cell.text(), text);
        cell = Cell::of_text({text, cell.text().size()});
      }
    }
  }

  void decode(size_t slot, Decoder& in, StringArena& arena) override {
    codec_.decode(in, cells_.data() + (slot * width_), arena, Text::copied);
  }

 private:
  const Columns& columns_;
  const RecordCodec& codec_;
  size_t width_;
  LargeVector<Cell> cells_;
};

class RecordElement final : public ElementType {
 public:
  explicit RecordElement(Columns columns) : columns_(std::move(columns)), codec_(columns_) {}

  CoderSpec coder() const override {
    std::string types;
    for (const Column& column : columns_) types += (types.empty() ? "" : ", ") + to_string(column.type);
    return {"millrace:coder:sql_record:v1", types};
  }
  size_t slot_size() const override { return width_of(columns_) * sizeof(Cell); }
  std::unique_ptr<millrace::Column> make_column() const override {
    return std::make_unique<RecordColumn>(columns_, codec_);
  }
  void encode(const Batch& batch, size_t row, Encoder& out) const override {
    codec_.encode(Records(batch, width_of(columns_))[row], out);
  }
  void print(const Batch& batch, size_t row, Encoder& out) const override {
    out.byte('{');
    for (size_t at = 0; at < columns_.size(); ++at) {
      if (at > 0) out.byte(',');
      write_json_string(columns_[at].name, out);
      out.byte(':');
      write_json(cell_layout(columns_[at].type), Records(batch, columns_.size())[row] + at, out);
    }
    out.byte('}');
  }

 private:
  Columns columns_;
  RecordCodec codec_;
};

}  // namespace

ElementTypePtr record_type(Columns columns) { return std::make_shared<RecordElement>(std::move(columns)); }

}  // namespace millrace::sql
