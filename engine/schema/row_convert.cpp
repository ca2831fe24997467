#include <millrace/engine/schema/moment.hpp>
#include <millrace/engine/schema/row.hpp>

#include <cmath>
#include <limits>

// Between Values and anything that has a Layout.

namespace millrace {
namespace {

constexpr int64_t kInstantTick = detail::tick_of<Instant>();

const char* name_of_alternative(size_t index) {
  // Value::Data starts with null, and has one alternative for Kind's four signed integers.
  return index == 0 ? "null" : to_string(static_cast<Kind>(index == 1 ? 0 : index + 2));
}

[[noreturn]] void refuse_value(const Value& value, const char* wanted) {
  throw BadRecord(std::string("expected ") + wanted + ", found " + name_of_alternative(value.data().index()));
}

[[noreturn]] void refuse_range(const Layout& layout) {
  throw BadRecord("the value does not fit " + to_string(layout.type));
}

void store_count(std::optional<int64_t> count, const Layout& layout, void* content) {
  if (!count || !layout.store_count(*count, content)) refuse_range(layout);
}

void store_integer(const Value& value, const Layout& layout, void* content) {
  const auto* const as_signed = std::get_if<int64_t>(&value.data());
  const auto* const as_unsigned = std::get_if<uint64_t>(&value.data());
  if (as_signed == nullptr && as_unsigned == nullptr) refuse_value(value, to_string(layout.type.kind));
  const int64_t bits = as_signed != nullptr ? *as_signed : static_cast<int64_t>(*as_unsigned);
  if (bits < 0 && (as_unsigned != nullptr) != (layout.type.kind == Kind::uint64)) refuse_range(layout);
  store_count(bits, layout, content);
}

/// A real may be rounded to a float. An integer must stay exact.
template <class Real>
Real real_of(const Value& value, const Layout& layout) {
  if (const auto* const single = std::get_if<float>(&value.data())) return *single;
  if (const auto* const real = std::get_if<double>(&value.data())) {
    if (std::isfinite(*real) && std::abs(*real) > std::numeric_limits<Real>::max()) refuse_range(layout);
    return static_cast<Real>(*real);
  }
  const auto* const whole = std::get_if<int64_t>(&value.data());
  if (whole == nullptr) refuse_value(value, to_string(layout.type.kind));
  constexpr int64_t kExact = int64_t{1} << std::numeric_limits<Real>::digits;
  if (*whole > kExact || *whole < -kExact) refuse_range(layout);
  return static_cast<Real>(*whole);
}

void store_array(const Value::Array& items, const Layout& layout, void* content) {
  size_t next = 0;
  fill_items(
      layout, content, [&] { return next < items.size(); },
      [&](void* item) {
        try {
          detail::store_value(items[next], layout.members[0].layout, item);
        } catch (const BadRecord&) {
          rethrow_in_item(next);
        }
        ++next;
      });
}

void store_map(const Value::Map& entries, const Layout& layout, void* content) {
  auto next = entries.begin();
  fill_items(
      layout, content, [&] { return next != entries.end(); },
      [&](void* entry) {
        detail::store_value(next->first, layout.members[0].layout, layout.members[0].slot(entry));
        detail::store_value(next->second, layout.members[1].layout, layout.members[1].slot(entry));
        ++next;
      });
}

template <class Items, class Load>
void load_items(const Layout& layout, const void* content, Items& items, Load load) {
  size_t count = 0;
  for_each_item(layout, content, [&](const void* item) {
    load(item, count < items.size() ? items[count] : items.emplace_back());
    ++count;
  });
  items.resize(count);
}

}  // namespace

void Value::refuse(size_t wanted) const { refuse_value(*this, name_of_alternative(wanted)); }

namespace detail {

void store_value(const Value& value, const Layout& layout, void* slot) {
  const Kind kind = layout.type.kind;
  if (value.is_null()) {
    if (!layout.type.nullable) refuse_value(value, to_string(kind));
    return layout.reset(slot);
  }
  void* const content = layout.open(slot);
  switch (kind) {
    case Kind::boolean:
      if (const auto* const flag = std::get_if<bool>(&value.data())) return Layout::store(*flag, content);
      refuse_value(value, to_string(kind));
    case Kind::float32:
      return layout.store_float(real_of<float>(value, layout), content);
    case Kind::float64:
      return Layout::store(real_of<double>(value, layout), content);
    case Kind::string:
      return layout.store_bytes(value.as<std::string>(), content);
    case Kind::bytes:
      return layout.store_bytes(value.as<Bytes>().data, content);
    case Kind::decimal: {
      const auto* const whole = std::get_if<int64_t>(&value.data());
      return layout.store_decimal(whole != nullptr ? Decimal{*whole} : value.as<Decimal>(), content);
    }
    case Kind::date:
      return store_count(value.as<Date>().time_since_epoch().count(), layout, content);
    case Kind::time:
      return store_count(value.as<TimeOfDay>().since_midnight.count(), layout, content);
    case Kind::timestamp: {
      const Moment moment = Moment::from_ticks(value.as<Instant>().time_since_epoch().count(), kInstantTick);
      return store_count(moment.floor(layout.type.precision).ticks(layout.tick), layout, content);
    }
    case Kind::array:
      return store_array(value.as<Value::Array>(), layout, content);
    case Kind::map:
      return store_map(value.as<Value::Map>(), layout, content);
    case Kind::row:
      return store_row(value.as<Row>(), layout, content);
    default:
      return store_integer(value, layout, content);
  }
}

void store_row(const Row& row, const Layout& layout, void* base) {
  const bool same_fields = row.schema() == layout.type.schema;
  for (size_t i = 0; i < layout.members.size(); ++i) {
    const Layout::Member& member = layout.members[i];
    const std::optional<size_t> index = same_fields ? i : row.schema().find(member.name);
    try {
      if (!index && !member.layout.type.nullable) throw BadRecord("it is missing from " + to_string(row.schema()));
      if (index) {
        store_value(row[*index], member.layout, member.slot(base));
      } else {
        member.layout.reset(member.slot(base));
      }
    } catch (const BadRecord&) {
      rethrow_in_field(member.name);
    }
  }
}

void load_value(const Layout& layout, const void* slot, Value& value) {
  const void* const content = layout.view(slot);
  if (content == nullptr) {
    value.become<std::monostate>();
    return;
  }
  Encoder scratch;
  switch (layout.type.kind) {
    case Kind::boolean:
      value.become<bool>() = Layout::load<bool>(content);
      break;
    case Kind::uint64:
      value.become<uint64_t>() = Layout::load<uint64_t>(content);
      break;
    case Kind::float32:
      value.become<float>() = layout.load_float(content);
      break;
    case Kind::float64:
      value.become<double>() = Layout::load<double>(content);
      break;
    case Kind::string:
      value.become<std::string>() = layout.load_bytes(content, scratch);
      break;
    case Kind::bytes:
      value.become<Bytes>().data = layout.load_bytes(content, scratch);
      break;
    case Kind::decimal:
      value.become<Decimal>() = layout.load_decimal(content);
      break;
    case Kind::date:
      value.become<Date>() = Layout::load<Date>(content);
      break;
    case Kind::time:
      value.become<TimeOfDay>() = Layout::load<TimeOfDay>(content);
      break;
    case Kind::timestamp: {
      const auto micros = Moment::from_ticks(layout.load_count(content), layout.tick).ticks(kInstantTick);
      if (!micros) throw BadRecord("a time is too far from 1970 for a Row");
      value.become<Instant>() = Instant(Instant::duration(*micros));
      break;
    }
    case Kind::array:
      load_items(layout, content, value.become<Value::Array>(),
                 [&](const void* item, Value& target) { load_value(layout.members[0].layout, item, target); });
      break;
    case Kind::map:
      load_items(layout, content, value.become<Value::Map>(), [&](const void* entry, std::pair<Value, Value>& target) {
        load_value(layout.members[0].layout, layout.members[0].slot(entry), target.first);
        load_value(layout.members[1].layout, layout.members[1].slot(entry), target.second);
      });
      break;
    case Kind::row:
      load_row(layout, content, value.become<Row>());
      break;
    default:
      value.become<int64_t>() = layout.load_count(content);
  }
}

void load_row(const Layout& layout, const void* base, Row& row) {
  Value* value = row.overwrite(layout.type.schema);
  for (const Layout::Member& member : layout.members) load_value(member.layout, member.slot(base), *value++);
}

}  // namespace detail
}  // namespace millrace
