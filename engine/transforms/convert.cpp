#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/transforms/convert.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace {
namespace {

class RowColumn final : public TypedColumn<Row> {
 public:
  explicit RowColumn(Schema schema) : schema_(std::move(schema)) {}

  void decode(size_t slot, Decoder& in, StringArena& /*arena*/) override {
    decode_row(schema_, in, static_cast<Row*>(reserve(slot + 1))[slot]);
  }

 private:
  Schema schema_;
};

class RowElement final : public TypedElement<Row> {
 public:
  explicit RowElement(const Schema& schema) : layout_(row_layout(schema)) {}

  CoderSpec coder() const override { return {coder_urn::kRow, layout_.type.schema.to_proto()}; }
  std::unique_ptr<Column> make_column() const override { return std::make_unique<RowColumn>(layout_.type.schema); }
  void encode(const Batch& batch, size_t row, Encoder& out) const override {
    layout_.view(&batch.values<Row>()[row]);  // Refuses another schema, whose bytes would be misread.
    encode_row(batch.values<Row>()[row], out);
  }
  void print(const Batch& batch, size_t row, Encoder& out) const override {
    write_json(layout_, &batch.values<Row>()[row], out);
  }

 private:
  Layout layout_;
};

struct Conversion {
  detail::LaidOut from;
  detail::LaidOut to;
};

class ConvertFunction final : public detail::RowFunction {
 public:
  explicit ConvertFunction(const Conversion& conversion)
      : from_(conversion.from),
        to_(conversion.to),
        keeps_schema_(from_.layout && from_.layout->type.schema == to_.layout->type.schema) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& /*outlet*/) override {
    const size_t from_size = from_.type->slot_size();
    const size_t to_size = to_.type->slot_size();
    for (char* slot = static_cast<char*>(slots); row < end; ++row, slot += to_size) {
      convert(static_cast<const char*>(input.slots) + row * from_size, slot);
    }
  }

 private:
  void convert(const void* source, void* target) {
    if (!from_.is_row) {
      if (to_.is_row && keeps_schema_) return detail::load_row(*from_.layout, source, *static_cast<Row*>(target));
      detail::load_row(*from_.layout, std::exchange(source, &between_), between_);
    }
    detail::store_row(*static_cast<const Row*>(source), *to_.layout, to_.layout->open(target));
  }

  const detail::LaidOut& from_;
  const detail::LaidOut& to_;
  bool keeps_schema_;
  Row between_;
};

bool can_become(Kind from, Kind to) {
  return from == to || (is_integer(from) && is_number(to)) ||
         ((from == Kind::float32 || from == Kind::float64) && (to == Kind::float32 || to == Kind::float64));
}

/// Refuses a conversion that no value could pass.
void check(const FieldType& from, const FieldType& to, const std::string& path, const GraphBuilder& builder) {
  if (!can_become(from.kind, to.kind)) {
    builder.refuse("field \"" + printable(path) + "\" is " + to_string(from) + ", which cannot become " +
                   to_string(to));
  }
  for (size_t i = 0; i < to.parts.size(); ++i) check(from.parts[i], to.parts[i], path, builder);
  for (const Field& field : to.schema.fields()) {
    const std::string inner = path.empty() ? field.name : path + '.' + field.name;
    if (const auto index = from.schema.find(field.name)) {
      check(from.schema[*index].type, field.type, inner, builder);
    } else if (!field.type.nullable) {
      builder.refuse("field \"" + printable(inner) + "\" is missing from " + to_string(from));
    }
  }
}

}  // namespace

ElementTypePtr row_type(const Schema& schema) { return std::make_shared<RowElement>(schema); }

std::optional<Schema> schema_of(const PCollection<Row>& rows) {
  const CoderSpec coder = rows.node().type->coder();
  return coder.urn == coder_urn::kRow ? std::optional(Schema::from_proto(coder.payload)) : std::nullopt;
}

namespace detail {

LaidOut LaidOut::rows(const Schema& schema) {
  return {row_type(schema), std::make_shared<Layout>(row_layout(schema)), true};
}

LaidOut LaidOut::of(const PCollection<Row>& rows) {
  const auto schema = schema_of(rows);
  return schema ? LaidOut::rows(*schema) : LaidOut{rows.node().type, nullptr, true};
}

std::shared_ptr<const Layout> LaidOut::borrow(const Layout& layout) { return {std::shared_ptr<void>(), &layout}; }

AnyCollection convert(const AnyCollection& input, const LaidOut& from, const std::optional<LaidOut>& to) {
  if (!from.layout && !to)
    input.builder().refuse("the schema of these Rows is not known; give one to Convert::to_rows");
  const auto conversion =
      std::make_shared<Conversion>(Conversion{from, to ? *to : LaidOut::rows(from.layout->type.schema)});
  if (from.layout) check(from.layout->type, conversion->to.layout->type, "", input.builder());
  return input.then(conversion->to.type, map_rows(row_function_of<ConvertFunction>(conversion)));
}

}  // namespace detail
}  // namespace millrace
