#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/kafka/avro/binary.hpp>
#include <millrace/connectors/kafka/avro/reader.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/moment.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <algorithm>

namespace millrace::avro {
namespace {

/// Items can take no bytes, so a message may hold only this many more of them than it has bytes.
constexpr size_t kSpareItems = 10'000;

enum class Action : uint8_t {
  refuse,
  null,
  boolean,
  integer,
  integer_as_real,
  integer_as_decimal,
  ticks,
  single,
  real,
  text,
  bytes,
  parse,
  decimal,
  array,
  map,
  record,
  choice
};

Action action_for_integer(const Type& type, Kind kind) {
  if (is_integer(kind) || (kind == Kind::date && type.logical == kind)) return Action::integer;
  if (type.logical) return type.logical == kind ? Action::ticks : Action::refuse;
  if (kind == Kind::decimal) return Action::integer_as_decimal;
  return is_number(kind) ? Action::integer_as_real : Action::refuse;
}

Action action_for(const Type& type, const FieldType& target) {
  const Kind kind = target.kind;
  const auto only_if = [](bool fits, Action action) { return fits ? action : Action::refuse; };
  switch (type.form) {
    case Form::null:
      return only_if(target.nullable, Action::null);
    case Form::boolean:
      return only_if(kind == Kind::boolean, Action::boolean);
    case Form::int32:
    case Form::int64:
      return action_for_integer(type, kind);
    case Form::float32:
      return only_if(kind == Kind::float32 || kind == Kind::float64, Action::single);
    case Form::float64:
      return only_if(kind == Kind::float64, Action::real);
    case Form::array:
      return only_if(kind == Kind::array, Action::array);
    case Form::map:
      return only_if(kind == Kind::map && is_scalar(target.parts[0].kind), Action::map);
    case Form::record:
      return only_if(kind == Kind::row, Action::record);
    case Form::choice:
      return Action::choice;
    default:
      if (kind == Kind::bytes) return Action::bytes;
      if (type.logical) return only_if(kind == Kind::decimal, Action::decimal);
      if (kind == Kind::string) return Action::text;
      return only_if(type.form == Form::string && kind >= Kind::decimal && kind <= Kind::timestamp, Action::parse);
  }
}

[[noreturn]] void refuse_range(const Layout& layout) {
  throw BadRecord("the value does not fit " + to_string(layout.type));
}

void store_count(std::optional<int64_t> count, const Layout& layout, void* content) {
  if (!count || (*count < 0 && layout.type.kind == Kind::uint64) || !layout.store_count(*count, content))
    refuse_range(layout);
}

void store_ticks(int64_t count, const Type& type, const Layout& layout, void* content) {
  constexpr int64_t kNanosPerDay = 86'400 * Moment::kNanosPerSecond;
  if (layout.type.kind == Kind::time) {
    if (count < 0 || count >= kNanosPerDay / type.tick) refuse_range(layout);
    return store_count(count * type.tick, layout, content);
  }
  store_count(Moment::from_ticks(count, type.tick).floor(layout.type.precision).ticks(layout.tick), layout, content);
}

void store_real(double value, const Layout& layout, void* content) {
  if (layout.type.kind == Kind::float64) return Layout::store(value, content);
  layout.store_float(static_cast<float>(value), content);
}

void store_text(std::string_view text, const Layout& layout, void* content) {
  if (!detail::is_utf8(text)) throw BadRecord("it is not UTF-8 text");
  layout.store_bytes(text, content);
}

/// From two's complement, high byte first.
Decimal decimal_of(std::string_view bytes, int scale) {
  __extension__ constexpr auto kLimit = __int128{10'000'000'000'000'000'000ULL} * 10'000'000'000'000'000'000ULL;
  Decimal value{.unscaled = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0, .scale = scale};
  for (const char byte : bytes) {
    const bool overflows = __builtin_mul_overflow(value.unscaled, 256, &value.unscaled);
    value.unscaled |= static_cast<uint8_t>(byte);
    if (overflows || value.unscaled >= kLimit || value.unscaled <= -kLimit)
      throw BadRecord("the decimal has more than 38 digits");
  }
  return value;
}

}  // namespace

/// What to do with a value of one type, for a slot of one layout.
struct Reader::Step {
  struct Part {
    /// Null for a field that is skipped.
    const Step* step = nullptr;
    const Layout::Member* member = nullptr;
  };

  Action action;
  const Type& type;
  const Layout& layout;
  /// For each of the type's parts.
  std::vector<Part> parts;
  /// The optional members that a record lacks.
  std::vector<const Layout::Member*> absent;
  std::string refusal;
};

/// One message.
class Reader::Input {
 public:
  explicit Input(std::string_view bytes) : in_(bytes), items_left_(bytes.size() + kSpareItems) {}

  size_t remaining() const { return in_.remaining(); }

  void read(const Step& step, void* slot) {
    const Layout& layout = step.layout;
    switch (step.action) {
      case Action::refuse:
        throw BadRecord(step.refusal);
      case Action::null:
        return layout.reset(slot);
      case Action::boolean:
        return Layout::store(read_boolean(), layout.open(slot));
      case Action::integer:
        return store_count(read_long(in_), layout, layout.open(slot));
      case Action::integer_as_real:
        return store_real(static_cast<double>(read_long(in_)), layout, layout.open(slot));
      case Action::integer_as_decimal:
        return layout.store_decimal(Decimal{read_long(in_)}, layout.open(slot));
      case Action::ticks:
        return store_ticks(read_long(in_), step.type, layout, layout.open(slot));
      case Action::single:
        return store_real(Layout::load<float>(in_.raw(sizeof(float)).data()), layout, layout.open(slot));
      case Action::real:
        return Layout::store(Layout::load<double>(in_.raw(sizeof(double)).data()), layout.open(slot));
      case Action::text:
        return store_text(read_bytes(step.type), layout, layout.open(slot));
      case Action::bytes:
        return layout.store_bytes(read_bytes(step.type), layout.open(slot));
      case Action::parse:
        return read_scalar(layout, read_bytes(step.type), {}, layout.open(slot));
      case Action::decimal:
        return layout.store_decimal(decimal_of(read_bytes(step.type), step.type.scale), layout.open(slot));
      case Action::array:
      case Action::map:
        return read_items(step, layout.open(slot));
      case Action::record:
        return read_record(step, layout.open(slot));
      case Action::choice:
        return read(*step.parts[read_index(step.parts.size())].step, slot);
    }
  }

 private:
  bool read_boolean() {
    const uint8_t byte = in_.byte();
    if (byte > 1) Decoder::fail("a boolean is neither 0 nor 1");
    return byte == 1;
  }

  size_t read_index(size_t count) {
    const size_t index = read_size(in_);
    if (index >= count) Decoder::fail("a union or an enum has no such index");
    return index;
  }

  std::string_view read_bytes(const Type& type) {
    if (type.form == Form::enumeration) return type.names[read_index(type.names.size())];
    return in_.raw(type.form == Form::fixed ? type.size : read_size(in_));
  }

  /// Whether another item follows. `left` counts down those of the block in hand.
  bool next_item(uint64_t& left) {
    if (left == 0) {
      const int64_t count = read_long(in_);
      // A negative count is followed by the block's size.
      if (count < 0) read_size(in_);
      left = count < 0 ? 0 - static_cast<uint64_t>(count) : static_cast<uint64_t>(count);
      if (left == 0) return false;
      if (left > items_left_) Decoder::fail("it counts more items than its bytes could hold");
      items_left_ -= left;
    }
    --left;
    return true;
  }

  void read_items(const Step& step, void* content) {
    uint64_t left = 0;
    size_t index = 0;
    fill_items(
        step.layout, content, [&] { return next_item(left); },
        [&](void* item) {
          try {
            if (step.action == Action::map) read_key(step.layout.members[0], item);
            read(*step.parts[0].step, step.parts[0].member->slot(item));
          } catch (const BadRecord&) {
            rethrow_in_item(index);
          }
          ++index;
        });
  }

  void read_key(const Layout::Member& key, void* entry) {
    const std::string_view text = in_.raw(read_size(in_));
    void* const content = key.layout.open(key.slot(entry));
    if (key.layout.type.kind == Kind::string) return store_text(text, key.layout, content);
    read_scalar(key.layout, text, {}, content);
  }

  void read_record(const Step& step, void* base) {
    for (size_t i = 0; i < step.parts.size(); ++i) {
      const auto [field, member] = step.parts[i];
      try {
        if (field != nullptr) {
          read(*field, member->slot(base));
        } else {
          skip(*step.type.parts[i], 0);
        }
      } catch (const BadRecord&) {
        rethrow_in_field(step.type.names[i]);
      }
    }
    for (const Layout::Member* member : step.absent) member->layout.reset(member->slot(base));
  }

  void skip(const Type& type, int depth) {
    if (type.is_empty) return;
    if (depth > Types::kMaxDepth)
      throw BadRecord("its values lie more than " + std::to_string(Types::kMaxDepth) + " deep");
    switch (type.form) {
      case Form::boolean:
      case Form::int32:
      case Form::int64:
        in_.varint();
        break;
      case Form::float32:
      case Form::float64:
        in_.raw(type.form == Form::float32 ? sizeof(float) : sizeof(double));
        break;
      case Form::array:
      case Form::map:
        for (uint64_t left = 0; next_item(left); skip(*type.parts[0], depth + 1)) {
          if (type.form == Form::map) in_.raw(read_size(in_));
        }
        break;
      case Form::record:
        for (const Type* field : type.parts) skip(*field, depth + 1);
        break;
      case Form::choice:
        return skip(*type.parts[read_index(type.parts.size())], depth);
      default:
        read_bytes(type);
    }
  }

  Decoder in_;
  size_t items_left_;
};

Reader::Reader(std::shared_ptr<const Types> schema, const Layout& layout)
    : schema_(std::move(schema)), root_(&plan(schema_->root(), layout)) {}

Reader::~Reader() = default;

void Reader::read(std::string_view bytes, void* slot) {
  try {
    Input input(bytes);
    input.read(*root_, slot);
    if (input.remaining() > 0) Decoder::fail("bytes are left over");
  } catch (const DecodeError& error) {
    throw BadRecord(std::string("it does not fit its own Avro schema: ") + error.what());
  }
}

const Reader::Step& Reader::plan(const Type& type, const Layout& layout) {
  std::unique_ptr<Step>& known = steps_[{&type, &layout}];
  if (known) return *known;
  known = std::make_unique<Step>(Step{action_for(type, layout.type), type, layout});
  Step& step = *known;
  if (step.action == Action::refuse) {
    step.refusal = type.form == Form::null ? "it is null, and is not optional"
                                           : "Avro's " + type.label + " cannot become " + to_string(layout.type);
  } else if (step.action == Action::choice) {
    for (const Type* branch : type.parts) step.parts.push_back({&plan(*branch, layout)});
  } else if (step.action == Action::array || step.action == Action::map) {
    step.parts.push_back({&plan(*type.parts[0], layout.members.back().layout), &layout.members.back()});
  } else if (step.action == Action::record) {
    plan_record(step);
  }
  return step;
}

void Reader::plan_record(Step& step) {
  const std::vector<std::string>& names = step.type.names;
  step.parts.resize(names.size());
  for (const Layout::Member& member : step.layout.members) {
    const auto index = static_cast<size_t>(std::ranges::find(names, member.name) - names.begin());
    if (index < names.size()) {
      step.parts[index] = {&plan(*step.type.parts[index], member.layout), &member};
    } else if (member.layout.type.nullable) {
      step.absent.push_back(&member);
    } else {
      step.action = Action::refuse;
      step.refusal =
          "its Avro schema has no field \"" + printable(member.name) + '"' + did_you_mean(member.name, names);
      return;
    }
  }
}

}  // namespace millrace::avro
