#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/kafka/avro/binary.hpp>
#include <millrace/connectors/kafka/avro/writer.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/moment.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <algorithm>

namespace millrace::avro {
namespace {

constexpr int64_t kNoBranch = -1;

bool can_hold(const Type& type, const FieldType& source) {
  const Kind kind = source.kind;
  switch (type.form) {
    case Form::boolean:
      return kind == Kind::boolean;
    case Form::int32:
    case Form::int64:
      return is_integer(kind) || type.logical == kind;
    case Form::float32:
      return kind == Kind::float32;
    case Form::float64:
      return kind == Kind::float32 || kind == Kind::float64;
    case Form::bytes:
    case Form::fixed:
      return kind == Kind::bytes || kind == type.logical.value_or(Kind::string);
    case Form::string:
      return kind == Kind::string || (kind >= Kind::decimal && kind <= Kind::timestamp);
    case Form::enumeration:
      return kind == Kind::string;
    case Form::array:
      return kind == Kind::array;
    case Form::map:
      return kind == Kind::map && is_scalar(source.parts[0].kind);
    case Form::record:
      return kind == Kind::row;
    default:
      return false;
  }
}

int64_t null_branch(const Type& type) {
  const auto found = std::ranges::find(type.parts, Form::null, &Type::form);
  return type.form == Form::choice && found != type.parts.end() ? found - type.parts.begin() : kNoBranch;
}

[[noreturn]] void refuse_range(const Type& type) { throw BadRecord("the value does not fit Avro's " + type.label); }

int64_t count_of(const Type& type, const Layout& layout, const void* content) {
  const Kind kind = layout.type.kind;
  std::optional<int64_t> count = layout.load_count(content);
  if (kind == Kind::time) *count /= type.tick;
  if (kind == Kind::timestamp) count = Moment::from_ticks(*count, layout.tick).ticks(type.tick);
  if (!count || (kind == Kind::uint64 && *count < 0) ||
      (type.form == Form::int32 && *count != static_cast<int32_t>(*count)))
    refuse_range(type);
  return *count;
}

/// Two's complement, high byte first. Nothing is rounded.
void write_decimal(const Type& type, Decimal value, Encoder& out) {
  auto& digits = value.unscaled;
  for (; digits != 0 && value.scale < type.scale; ++value.scale) {
    if (__builtin_mul_overflow(digits, 10, &digits)) refuse_range(type);
  }
  for (; digits != 0 && value.scale > type.scale; --value.scale, digits /= 10) {
    if (digits % 10 != 0)
      throw BadRecord("the decimal has more than " + std::to_string(type.scale) + " digits after its point");
  }
  int length = 0;
  for (auto rest = digits; rest != 0; rest /= 10) ++length;
  size_t size = 1;
  for (auto rest = digits >> 7; rest != 0 && rest != -1; rest >>= 8) ++size;
  if (length > type.precision || (type.form == Form::fixed && size > type.size)) refuse_range(type);
  if (type.form == Form::fixed) {
    size = type.size;
  } else {
    write_long(static_cast<int64_t>(size), out);
  }
  for (char* const bytes = out.extend(size); size > 0; digits >>= 8) bytes[--size] = static_cast<char>(digits);
}

void write_bytes(const Type& type, std::string_view bytes, Encoder& out) {
  if (type.form == Form::enumeration) {
    const auto found = std::ranges::find(type.names, bytes);
    if (found == type.names.end()) refuse_text(bytes, "is not among the Avro enum's symbols");
    return write_long(found - type.names.begin(), out);
  }
  if (type.form != Form::fixed) write_long(static_cast<int64_t>(bytes.size()), out);
  if (type.form == Form::fixed && bytes.size() != type.size) refuse_range(type);
  out.raw(bytes);
}

}  // namespace

/// How the value of one layout is written as one type.
struct Writer::Step {
  /// For a union, the branch that a present value takes.
  const Type* type = nullptr;
  const Layout* layout = nullptr;
  int64_t branch = kNoBranch;
  int64_t null_branch = kNoBranch;
  /// Where the value lies in a record or an item. Null for a field that is always null.
  const Layout::Member* member = nullptr;
  std::vector<Step> parts;
};

Writer::Writer(std::shared_ptr<const Types> schema, const Layout& layout)
    : schema_(std::move(schema)), root_(std::make_unique<Step>(plan(schema_->root(), layout))) {}

Writer::~Writer() = default;

Writer::Step Writer::plan(const Type& type, const Layout& layout) {
  Step step{.type = &type, .layout = &layout, .null_branch = null_branch(type)};
  if (type.form == Form::choice) {
    const auto fits = [&](const Type* branch) { return can_hold(*branch, layout.type); };
    auto found = std::ranges::find_if(type.parts, fits);
    // Of an int and a long, the long takes every value.
    const auto wider = std::find_if(found, type.parts.end(),
                                    [&](const Type* each) { return fits(each) && each->form == Form::int64; });
    if (wider != type.parts.end()) found = wider;
    if (found != type.parts.end()) {
      step.branch = found - type.parts.begin();
      step.type = *found;
    }
  }
  if (!can_hold(*step.type, layout.type))
    throw BadRecord(to_string(layout.type) + " cannot become Avro's " + type.label);
  if (step.type->form == Form::record) {
    plan_record(step);
  } else if (!step.type->parts.empty()) {
    step.parts.push_back(plan(*step.type->parts[0], layout.members.back().layout));
    step.parts[0].member = &layout.members.back();
  }
  return step;
}

void Writer::plan_record(Step& step) {
  const std::vector<std::string>& names = step.type->names;
  for (const Layout::Member& member : step.layout->members) {
    if (std::ranges::count(names, member.name) == 0)
      throw BadRecord("the schema has no field \"" + printable(member.name) + '"' + did_you_mean(member.name, names));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const Type& type = *step.type->parts[i];
    try {
      if (const auto index = step.layout->type.schema.find(names[i])) {
        const Layout::Member& member = step.layout->members[*index];
        step.parts.emplace_back(plan(type, member.layout)).member = &member;
      } else {
        step.parts.push_back({.null_branch = null_branch(type)});
        if (step.parts.back().null_branch == kNoBranch) throw BadRecord("the elements lack it, and it cannot be null");
      }
    } catch (const BadRecord&) {
      rethrow_in_field(names[i]);
    }
  }
}

void Writer::write(const void* slot, Encoder& out) { write(*root_, slot, out); }

void Writer::write(const Step& step, const void* slot, Encoder& out) {
  const void* const content = step.layout->view(slot);
  if (content == nullptr) {
    if (step.null_branch == kNoBranch) throw BadRecord("it is null, which its Avro schema does not allow");
    return write_long(step.null_branch, out);
  }
  if (step.branch != kNoBranch) write_long(step.branch, out);
  const Type& type = *step.type;
  const Layout& layout = *step.layout;
  switch (type.form) {
    case Form::boolean:
      return out.byte(Layout::load<bool>(content) ? 1 : 0);
    case Form::int32:
    case Form::int64:
      return write_long(count_of(type, layout, content), out);
    case Form::float32:
      return Layout::store(layout.load_float(content), out.extend(sizeof(float)));
    case Form::float64:
      return Layout::store(
          layout.type.kind == Kind::float32 ? layout.load_float(content) : Layout::load<double>(content),
          out.extend(sizeof(double)));
    case Form::array:
    case Form::map:
      return write_items(step, content, out);
    case Form::record:
      return write_record(step, content, out);
    default:
      if (type.logical == layout.type.kind) return write_decimal(type, layout.load_decimal(content), out);
      return write_bytes(type, bytes_of(layout, content, type.form == Form::string), out);
  }
}

std::string_view Writer::bytes_of(const Layout& layout, const void* content, bool as_text) {
  if (!as_text || layout.type.kind == Kind::string) {
    const std::string_view bytes = layout.load_bytes(content, scratch_);
    if (as_text && !detail::is_utf8(bytes)) throw BadRecord("Avro cannot hold a string that is not UTF-8");
    return bytes;
  }
  scratch_.clear();
  write_scalar(layout, content, scratch_);
  return scratch_.view();
}

void Writer::write_items(const Step& step, const void* content, Encoder& out) {
  int64_t count = 0;
  for_each_item(*step.layout, content, [&](const void* /*item*/) { ++count; });
  write_long(count, out);
  if (count == 0) return;
  size_t index = 0;
  for_each_item(*step.layout, content, [&](const void* item) {
    try {
      if (step.type->form == Form::map) {
        const Layout::Member& key = step.layout->members[0];
        const void* const name = key.layout.view(key.slot(item));
        if (name == nullptr) throw BadRecord("a key of an Avro map cannot be null");
        write_bytes(*step.type, bytes_of(key.layout, name, true), out);
      }
      write(step.parts[0], step.parts[0].member->slot(item), out);
    } catch (const BadRecord&) {
      rethrow_in_item(index);
    }
    ++index;
  });
  write_long(0, out);
}

void Writer::write_record(const Step& step, const void* base, Encoder& out) {
  for (const Step& field : step.parts) {
    if (field.member == nullptr) {
      write_long(field.null_branch, out);
      continue;
    }
    try {
      write(field, field.member->slot(base), out);
    } catch (const BadRecord&) {
      rethrow_in_field(field.member->name);
    }
  }
}

}  // namespace millrace::avro
