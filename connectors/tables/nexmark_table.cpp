#include <millrace/connectors/nexmark/event_source.hpp>
#include <millrace/connectors/tables/benchmark_tables.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/time_text.hpp>

#include <fmt/core.h>

namespace millrace {
namespace tables {
namespace {

using nexmark::Generator;
using sql::TypeId;
using Event = Generator::Event;

constexpr size_t kTypes = 3;
constexpr size_t kEventsAtOnce = 512;

/// The events of one type in a batch.
struct Events {
  const Generator& from;
  Event first;
  /// Counted from `first`, as `times` is.
  std::span<const uint32_t> rows;
  const Timestamp* times;
  StringArena& arena;
};

/// One field of a nested row.
struct Field {
  const char* name;
  TypeId type;
  void (*fill)(const Events& events, Cell* cells, size_t stride);
};

Cell cell_of(int64_t number) { return Cell::of_integer(number); }
Cell cell_of(std::string_view text) { return Cell::of_text(text); }
Cell cell_of(Timestamp time) { return Cell::of_integer(time.millis() * 1000); }

template <auto kGet>
void fill(const Events& events, Cell* cells, size_t stride) {
  const Generator& from = events.from;
  const Event first = events.first;
  for (const uint32_t row : events.rows) {
    if constexpr (std::is_invocable_v<decltype(kGet), Event>) {
      *cells = cell_of(kGet(first + row));
    } else if constexpr (std::is_invocable_v<decltype(kGet), const Generator&, Event>) {
      *cells = cell_of((from.*kGet)(first + row));
    } else {
      *cells = cell_of((from.*kGet)(first + row, events.arena));
    }
    cells += stride;
  }
}

void fill_time(const Events& events, Cell* cells, size_t stride) {
  for (const uint32_t row : events.rows) *std::exchange(cells, cells + stride) = cell_of(events.times[row]);
}

constexpr std::array<Field, 8> kPerson{{
    {"id", TypeId::bigint, fill<&Generator::person_id>},
    {"name", TypeId::varchar, fill<&Generator::person_name>},
    {"emailAddress", TypeId::varchar, fill<&Generator::email_address>},
    {"creditCard", TypeId::varchar, fill<&Generator::credit_card>},
    {"city", TypeId::varchar, fill<&Generator::city>},
    {"state", TypeId::varchar, fill<&Generator::state>},
    {"dateTime", TypeId::timestamp, fill_time},
    {"extra", TypeId::varchar, fill<&Generator::person_extra>},
}};
constexpr std::array<Field, 10> kAuction{{
    {"id", TypeId::bigint, fill<&Generator::auction_id>},
    {"itemName", TypeId::varchar, fill<&Generator::item_name>},
    {"description", TypeId::varchar, fill<&Generator::description>},
    {"initialBid", TypeId::bigint, fill<&Generator::price>},
    {"reserve", TypeId::bigint, fill<&Generator::reserve>},
    {"dateTime", TypeId::timestamp, fill_time},
    {"expires", TypeId::timestamp, fill<&Generator::expires>},
    {"seller", TypeId::bigint, fill<&Generator::seller>},
    {"category", TypeId::bigint, fill<&Generator::category>},
    {"extra", TypeId::varchar, fill<&Generator::auction_extra>},
}};
constexpr std::array<Field, 7> kBid{{
    {"auction", TypeId::bigint, fill<&Generator::bid_auction>},
    {"bidder", TypeId::bigint, fill<&Generator::bidder>},
    {"price", TypeId::bigint, fill<&Generator::price>},
    {"channel", TypeId::varchar, fill<&Generator::channel>},
    {"url", TypeId::varchar, fill<&Generator::url>},
    {"dateTime", TypeId::timestamp, fill_time},
    {"extra", TypeId::varchar, fill<&Generator::bid_extra>},
}};
/// By EventType. Their columns follow event_type.
constexpr std::array<std::span<const Field>, kTypes> kFields{kPerson, kAuction, kBid};
constexpr std::array<const char*, kTypes> kRowNames{"person", "auction", "bid"};

sql::Columns event_columns() {
  sql::Columns columns{{"event_type", TypeId::integer}};
  for (size_t type = 0; type < kTypes; ++type) {
    sql::Columns fields;
    for (const Field& field : kFields[type]) fields.push_back({field.name, field.type});
    columns.push_back({kRowNames[type], sql::Type::row(std::move(fields))});
  }
  return columns;
}

/// Makes the records of one read, a column at a time.
class RecordMaker {
 public:
  RecordMaker(const Generator& from, const std::vector<sql::Wanted>& wanted)
      : from_(from), wanted_(wanted), width_(std::max<size_t>(1, wanted.size())), items_(wanted.size()) {}

  void emit(Event first, size_t count, Turn& turn) {
    from_.times(first, count, times_.data());
    counts_ = {};
    for (uint32_t row = 0; row < count; ++row) {
      const auto type = static_cast<size_t>(Generator::type(first + row));
      types_[row] = static_cast<uint8_t>(type);
      rows_[type][counts_[type]++] = row;
    }
    arena_.clear();
    Cell* const records = static_cast<Cell*>(turn.output().untyped_room_for(count));
    for (size_t at = 0; at < wanted_.size(); ++at) {
      const bool is_type = wanted_[at].position == 0;
      for (size_t row = 0; row < count; ++row) {
        records[(row * width_) + at] = is_type ? Cell::of_integer(types_[row]) : Cell::null();
      }
      if (!is_type) fill_rows(at, first, records);
    }
    Batch batch = turn.batch_of(records, count);
    batch.timestamps = MetaColumn<Timestamp>::of(times_.data());
    turn.output().send(batch);
  }

 private:
  void fill_rows(size_t at, Event first, Cell* records) {
    const sql::Wanted& wanted = wanted_[at];
    const size_t type = wanted.position - 1;
    const std::span<const Field> fields = kFields[type];
    const Events events{from_, first, {rows_[type].data(), counts_[type]}, times_.data(), arena_};
    if (events.rows.empty()) return;
    std::vector<Cell>& items = items_[at];
    if (items.size() < events.rows.size() * fields.size())
      items.resize(events.rows.size() * fields.size(), Cell::null());
    for (size_t i = 0; i < (wanted.fields.empty() ? fields.size() : wanted.fields.size()); ++i) {
      const size_t position = wanted.fields.empty() ? i : wanted.fields[i].position;
      fields[position].fill(events, items.data() + position, fields.size());
    }
    const Cell* next = items.data();
    for (const uint32_t row : events.rows) {
      records[(row * width_) + at] = Cell::of_items({std::exchange(next, next + fields.size()), fields.size()});
    }
  }

  const Generator& from_;
  const std::vector<sql::Wanted>& wanted_;
  size_t width_;
  std::vector<std::vector<Cell>> items_;
  StringArena arena_;
  std::array<Timestamp, kEventsAtOnce> times_;
  std::array<uint8_t, kEventsAtOnce> types_{};
  std::array<std::array<uint32_t, kEventsAtOnce>, kTypes> rows_{};
  std::array<size_t, kTypes> counts_{};
};

nexmark::Config config_of(const sql::TableDefinition& definition) {
  nexmark::Config config{.is_endless = definition.follow};
  const std::vector<std::string> names{"events", "events_per_second", "seed", "start", "follow", "paced"};
  read_properties(definition.properties, "nexmark", names, [&](std::string_view name, const std::string& value) {
    const auto is = [&](std::string_view known) { return fold_name(known) == fold_name(name); };
    try {
      if (is("events")) config.events = whole_number<int64_t>(value);
      if (is("events_per_second")) config.events_per_second = whole_number<int64_t>(value);
      if (is("seed")) config.seed = whole_number<uint64_t>(value);
      if (is("start")) config.start = parse_timestamp(value);
      if (is("follow")) config.is_endless = flag(value);
      if (is("paced")) config.is_paced = flag(value);
    } catch (const Error& error) {
      throw GraphError(fmt::format(R"(property "{}": {})", printable(name), error.what()));
    }
    return std::any_of(names.begin(), names.end(), is);
  });
  return config;
}

class NexmarkTable final : public sql::Table {
 public:
  explicit NexmarkTable(const sql::TableDefinition& definition) : config_(config_of(definition)) {
    if (!definition.columns.empty() && definition.columns != columns_) {
      throw GraphError("a nexmark table has its own columns, which need not be listed: " +
                       to_string(sql::Type::row(columns_)));
    }
  }

  std::string description() const override { return "Nexmark events"; }
  const sql::Columns& columns() const override { return columns_; }
  sql::TableFacts facts() const override {
    return {.is_endless = !config_.is_finite(), .has_watermark = !config_.is_finite(), .rows = config_.events};
  }

  AnyCollection read(const PBegin& begin, const std::vector<sql::Wanted>& wanted) const override {
    sql::Columns columns;
    for (const sql::Wanted& one : wanted) columns.push_back(columns_[one.position]);
    const auto emit = [wanted](const Generator& from, Event first, Event end, Turn& turn) {
      RecordMaker maker(from, wanted);
      const size_t most = std::min(kEventsAtOnce, turn.output().batch_size());
      for (; first < end; first += most) maker.emit(first, std::min(most, end - first), turn);
    };
    return nexmark::read_events(begin, config_, sql::record_type(std::move(columns)), emit);
  }

 private:
  nexmark::Config config_;
  sql::Columns columns_ = event_columns();
};

}  // namespace
}  // namespace tables

sql::TableType nexmark_table_type() {
  return {.name = "nexmark", .open = [](const sql::TableDefinition& definition, GraphBuilder& /*builder*/) {
            return std::make_shared<const tables::NexmarkTable>(definition);
          }};
}

}  // namespace millrace
