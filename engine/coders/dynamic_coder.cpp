#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/coders/dynamic_coder.hpp>

#include <algorithm>

namespace millrace {

enum class DynamicCoder::Form : uint8_t {
  bytes,
  string,
  boolean,
  varint,
  float64,
  float32,
  decimal,
  timestamp,
  pane,
  global_window,
  interval_window,
  custom_window,
  row,
  row_with_schema,
  nullable,
  length_prefix,
  iterable,
  state_backed_iterable,
  kv,
  tuple,
  variant,
  sharded_key,
  windowed_value,
  param_windowed_value,
  timer,
};

namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kAnyNumber = SIZE_MAX;
constexpr size_t kClearedTimerParts = 3;

struct Known {
  std::string_view urn;
  size_t components = 0;
};

/// In the order of Form.
constexpr std::array<Known, 25> kKnown{{
    {coder_urn::kBytes},
    {coder_urn::kString},
    {coder_urn::kBool},
    {coder_urn::kVarint},
    {coder_urn::kDouble},
    {coder_urn::kFloat},
    {coder_urn::kDecimal},
    {coder_urn::kTimestamp},
    {coder_urn::kPane},
    {coder_urn::kGlobalWindow},
    {coder_urn::kIntervalWindow},
    {coder_urn::kCustomWindow, 1},
    {coder_urn::kRow},
    {coder_urn::kRowWithSchema},
    {coder_urn::kNullable, 1},
    {coder_urn::kLengthPrefix, 1},
    {coder_urn::kIterable, 1},
    {coder_urn::kStateBackedIterable, 1},
    {coder_urn::kKv, 2},
    {coder_urn::kTuple, kAnyNumber},
    {coder_urn::kVariant, kAnyNumber},
    {coder_urn::kShardedKey, 1},
    {coder_urn::kWindowedValue, 2},
    {coder_urn::kParamWindowedValue, 2},
    {coder_urn::kTimer, 2},
}};

const Known* find_known(std::string_view urn) {
  const auto* const found =
      std::find_if(kKnown.begin(), kKnown.end(), [&](const Known& known) { return known.urn == urn; });
  return found == kKnown.end() ? nullptr : found;
}

/// The coders of a compound value's parts, in the order in which they are written.
std::vector<CoderSpec> parts_of(const CoderSpec& spec) {
  const std::vector<CoderSpec>& given = spec.components;
  const auto windows = [&] { return CoderSpec{coder_urn::kIterable, {}, {given[1]}}; };
  const CoderSpec time{coder_urn::kTimestamp};
  const CoderSpec pane{coder_urn::kPane};
  if (spec.urn == coder_urn::kShardedKey) return {{coder_urn::kBytes}, given[0]};
  if (spec.urn == coder_urn::kTimer) return {given[0], {coder_urn::kString}, windows(), time, time, pane};
  if (spec.urn == coder_urn::kWindowedValue || spec.urn == coder_urn::kParamWindowedValue)
    return {time, windows(), pane, given[0]};
  if (spec.urn == coder_urn::kLengthPrefix && find_known(given[0].urn) == nullptr) return {{coder_urn::kBytes}};
  return given;
}

[[noreturn]] void refuse_shape() { throw Error("cannot encode a value that is not of its coder's shape"); }

template <class T>
const T& expect(const Dynamic& value) {
  const T* held = nullptr;
  if constexpr (!Value::can_hold<T>) {
    held = std::get_if<T>(&value.data);
  } else if (const auto* const inner = std::get_if<Value>(&value.data)) {
    held = std::get_if<T>(&inner->data());
  }
  if (held == nullptr) refuse_shape();
  return *held;
}

const Dynamic::List& expect_list(const Dynamic& value, size_t size) {
  if (expect<Dynamic::List>(value).size() != size) refuse_shape();
  return expect<Dynamic::List>(value);
}

template <class T>
void encode_as(const Dynamic& value, Encoder& out) {
  Coder<T>::encode(expect<T>(value), out);
}

template <class T>
T decoded(Decoder& in) {
  T value{};
  Coder<T>::decode(in, value);
  return value;
}

void encode_text(std::string_view text, Encoder& out, DynamicCoder::Context context) {
  if (context == DynamicCoder::Context::nested) out.varint(text.size());
  out.raw(text);
}

std::string decode_text(Decoder& in, DynamicCoder::Context context) {
  return std::string(context == DynamicCoder::Context::nested ? in.sized() : in.raw(in.remaining()));
}

}  // namespace

DynamicCoder::DynamicCoder(const CoderSpec& spec, const FetchState& fetch, int depth) : fetch_(fetch) {
  if (depth > kMaxDepth) throw Error("a coder is nested more than " + std::to_string(kMaxDepth) + " deep");
  const Known* const known = find_known(spec.urn);
  if (known == nullptr) throw Error("the coder " + printable(spec.urn) + " is not known");
  if (known->components != kAnyNumber && known->components != spec.components.size()) {
    throw Error("the coder " + spec.urn + " needs " + std::to_string(known->components) + " components");
  }
  form_ = static_cast<Form>(known - kKnown.begin());
  for (const CoderSpec& part : parts_of(spec)) parts_.push_back(DynamicCoder(part, fetch, depth + 1));
  if (form_ == Form::row) schema_ = Schema::from_proto(spec.payload);
  if (form_ == Form::param_windowed_value) {
    Decoder in(spec.payload);
    for (size_t i = 0; i + 1 < parts_.size(); ++i) constants_.push_back(parts_[i].decode(in));
  }
}

void DynamicCoder::encode(const Dynamic& value, Encoder& out, Context context) const {
  switch (form_) {
    case Form::bytes:
      return encode_text(expect<Bytes>(value).data, out, context);
    case Form::string:
      return encode_text(expect<std::string>(value), out, context);
    case Form::boolean:
      return encode_as<bool>(value, out);
    case Form::varint:
      return encode_as<int64_t>(value, out);
    case Form::float64:
      return encode_as<double>(value, out);
    case Form::float32:
      return encode_as<float>(value, out);
    case Form::decimal:
      return encode_as<Decimal>(value, out);
    case Form::timestamp:
      return encode_as<Timestamp>(value, out);
    case Form::pane:
      return encode_as<PaneInfo>(value, out);
    case Form::global_window:
      if (!expect<Window>(value).is_global()) refuse_shape();
      return;
    case Form::interval_window:
      return encode_as<Window>(value, out);
    case Form::custom_window:
      Coder<Timestamp>::encode(expect<Window>(value).max_timestamp(), out);
      return parts_[0].encode(value, out);
    case Form::row:
      if (expect<Row>(value).schema() != schema_) refuse_shape();
      return encode_row(expect<Row>(value), out);
    case Form::row_with_schema:
      return encode_as<Row>(value, out);
    case Form::nullable:
      Coder<bool>::encode(value != Dynamic(), out);
      if (value != Dynamic()) parts_[0].encode(value, out, context);
      return;
    case Form::length_prefix: {
      const size_t start = out.size();
      parts_[0].encode(value, out, Context::outer);
      return detail::prefix_length(start, out);
    }
    case Form::iterable:
    case Form::state_backed_iterable:
      detail::encode_count(expect<Dynamic::List>(value).size(), out);
      for (const Dynamic& item : expect<Dynamic::List>(value)) parts_[0].encode(item, out);
      return;
    case Form::variant: {
      const Dynamic::List& both = expect_list(value, 2);
      const auto index = static_cast<uint64_t>(expect<int64_t>(both[0]));
      if (index >= parts_.size()) refuse_shape();
      out.varint(index);
      return parts_[index].encode(both[1], out);
    }
    case Form::kv:
    case Form::windowed_value:
    case Form::param_windowed_value:
      return encode_parts(expect_list(value, parts_.size()), out, context);
    case Form::tuple:
    case Form::sharded_key:
      return encode_parts(expect_list(value, parts_.size()), out, Context::nested);
    case Form::timer:
      return encode_timer(expect<Dynamic::List>(value), out);
  }
}

Dynamic DynamicCoder::decode(Decoder& in, Context context) const {
  switch (form_) {
    case Form::bytes:
      return {Value(Bytes{decode_text(in, context)})};
    case Form::string:
      return {Value(decode_text(in, context))};
    case Form::boolean:
      return {Value(decoded<bool>(in))};
    case Form::varint:
      return {Value(decoded<int64_t>(in))};
    case Form::float64:
      return {Value(decoded<double>(in))};
    case Form::float32:
      return {Value(decoded<float>(in))};
    case Form::decimal:
      return {Value(decoded<Decimal>(in))};
    case Form::timestamp:
      return {decoded<Timestamp>(in)};
    case Form::pane:
      return {decoded<PaneInfo>(in)};
    case Form::global_window:
      return {Window::global()};
    case Form::interval_window:
      return {decoded<Window>(in)};
    case Form::custom_window:
      decoded<Timestamp>(in);
      return parts_[0].decode(in);
    case Form::row: {
      Row row;
      decode_row(schema_, in, row);
      return {Value(std::move(row))};
    }
    case Form::row_with_schema:
      return {Value(decoded<Row>(in))};
    case Form::nullable:
      return decoded<bool>(in) ? parts_[0].decode(in, context) : Dynamic();
    case Form::length_prefix: {
      Decoder inner(in.sized());
      Dynamic value = parts_[0].decode(inner, Context::outer);
      detail::expect_end(inner);
      return value;
    }
    case Form::iterable:
    case Form::state_backed_iterable:
      return {decode_items(in)};
    case Form::variant: {
      const uint64_t index = in.varint();
      if (index >= parts_.size()) Decoder::fail("a variant has no such alternative");
      return {Dynamic::List{{Value(static_cast<int64_t>(index))}, parts_[index].decode(in)}};
    }
    case Form::kv:
    case Form::windowed_value:
    case Form::param_windowed_value:
      return {decode_parts(in, context)};
    case Form::tuple:
    case Form::sharded_key:
      return {decode_parts(in, Context::nested)};
    case Form::timer:
      break;
  }
  return {decode_timer(in)};
}

void DynamicCoder::encode_parts(const Dynamic::List& parts, Encoder& out, Context context) const {
  for (size_t i = constants_.size(); i < parts.size(); ++i) {
    parts_[i].encode(parts[i], out, i + 1 == parts.size() ? context : Context::nested);
  }
}

Dynamic::List DynamicCoder::decode_parts(Decoder& in, Context context) const {
  Dynamic::List parts = constants_;
  for (size_t i = parts.size(); i < parts_.size(); ++i) {
    parts.push_back(parts_[i].decode(in, i + 1 == parts_.size() ? context : Context::nested));
  }
  return parts;
}

Dynamic::List DynamicCoder::decode_items(Decoder& in) const {
  Dynamic::List items;
  std::optional<std::string_view> token;
  detail::ItemCursor more(in);
  if (form_ == Form::state_backed_iterable) more.accept_token(token);
  while (more()) items.push_back(parts_[0].decode(in));
  if (!token) return items;

  if (!fetch_) Decoder::fail("an iterable continues in state, which this coder cannot reach");
  const std::string fetched = fetch_(*token);
  for (Decoder rest(fetched); rest.remaining() > 0;) {
    const size_t before = rest.remaining();
    items.push_back(parts_[0].decode(rest));
    if (rest.remaining() == before) detail::expect_end(rest);
  }
  return items;
}

void DynamicCoder::encode_timer(const Dynamic::List& parts, Encoder& out) const {
  const bool cleared = parts.size() == kClearedTimerParts;
  if (!cleared && parts.size() != parts_.size()) refuse_shape();
  for (size_t i = 0; i < parts.size(); ++i) {
    parts_[i].encode(parts[i], out);
    if (i + 1 == kClearedTimerParts) Coder<bool>::encode(cleared, out);
  }
}

Dynamic::List DynamicCoder::decode_timer(Decoder& in) const {
  Dynamic::List parts;
  for (const DynamicCoder& part : parts_) {
    if (parts.size() == kClearedTimerParts && decoded<bool>(in)) break;
    parts.push_back(part.decode(in));
  }
  return parts;
}

}  // namespace millrace
