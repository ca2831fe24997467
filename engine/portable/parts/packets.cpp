#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/portable/parts/packets.hpp>
#include <millrace/engine/runtime/late.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/weighing.hpp>
#include <millrace/engine/state/key_index.hpp>

#include <algorithm>
#include <numeric>

namespace millrace::portable {

namespace {

/// A packet starts with its sender's name, and its number with the highest byte first.
constexpr size_t kNameSize = 12;
constexpr size_t kHeadSize = kNameSize + sizeof(uint64_t);

constexpr size_t kMostHeldRows = size_t{1} << 20;
constexpr size_t kRowsPerPacket = 1024;

class Packer final : public Operator {
 public:
  Packer(NodeContext& context, const ElementType& type, const Routing& routing, Bundle& bundle)
      : Operator(context), type_(type), routing_(routing), bundle_(bundle), held_(type), some_(type) {
    if (routing.windowing) late_.emplace(*routing.windowing);
  }

  bool has_open_bundle() const override { return held_.size() > 0; }
  void end_bundle() override { flush(); }

 private:
  void process(const Batch& batch) override {
    const Selection rows =
        late_ ? late_->timely_rows(batch, context().watermark(), context()) : Selection::all(batch.size);
    if (rows.size == 0) return;
    route(batch, rows);
    held_.append(batch, rows);
    bytes_ += rows.size * weigh_middle_row(type_, batch, rows);
    if (held_.size() >= kMostHeldRows || std::max(bytes_, held_.bytes()) >= kMostHeldBytes) flush();
  }

  void route(const Batch& batch, Selection rows) {
    const size_t first = routes_.size();
    routes_.resize(first + rows.size);
    uint32_t* const routes = routes_.data() + first;
    if (routing_.by == Routing::By::turn) {
      for (size_t i = 0; i < rows.size; ++i) routes[i] = turn_++ % kFiniteBuckets;
    }
    if (routing_.read_keys == nullptr) return;
    keys_.clear();
    routing_.read_keys(batch, keys_);
    if (routing_.by == Routing::By::key) return index_.insert(keys_.span(), rows, routes);
    for (size_t i = 0; i < rows.size; ++i) routes[i] = bucket_of(keys_.span().hashes[rows[i]], kFiniteBuckets);
  }

  void flush() {
    std::vector<uint32_t> ends(std::max<size_t>(kFiniteBuckets, index_.id_limit()) + 1);
    for (const uint32_t route : routes_) ++ends[route + 1];
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<uint32_t> sorted(routes_.size());
    for (uint32_t row = 0; row < routes_.size(); ++row) sorted[ends[routes_[row]]++] = row;
    for (uint32_t route = 0, first = 0; first < sorted.size(); ++route) {
      while (first < ends[route]) {
        const size_t count = std::min<size_t>(ends[route] - first, kRowsPerPacket);
        send(route, {sorted.data() + first, count});
        first += count;
      }
    }
    context().flush();
    held_.clear();
    routes_.clear();
    index_ = KeyIndex();
    bytes_ = 0;
  }

  void send(uint32_t route, Selection rows) {
    some_.clear();
    some_.append(held_.batch(), rows);
    const Batch batch = some_.batch();
    Timestamp earliest = bundle_.input_hold();
    for (size_t row = 0; row < batch.size; ++row) earliest = std::min(earliest, batch.timestamps[row]);
    Encoder& contents = sender_.begin();
    contents.varint(routing_.input);
    Coder<Timestamp>::encode(context().watermark(), contents);
    encode_elements(type_, batch, contents);
    Outlet& out = context().output();
    out.stamp(earliest, Window::global(), {});
    index_.empty() ? sender_.send(route, out) : sender_.send(index_.key(route).bytes(), out);
  }

  const ElementType& type_;
  const Routing& routing_;
  Bundle& bundle_;
  std::optional<LateFilter> late_;
  PacketSender sender_;
  ElementBuffer held_;
  /// For each row that is held: its bucket, or its key's id.
  std::vector<uint32_t> routes_;
  size_t bytes_ = 0;
  uint32_t turn_ = 0;
  KeyIndex index_;
  KeyColumn keys_;
  ElementBuffer some_;
};

class Unpacker final : public Operator {
 public:
  Unpacker(NodeContext& context, ElementTypePtr type, Bundle& bundle)
      : Operator(context), type_(std::move(type)), bundle_(bundle) {}

 private:
  void process(const Batch& batch) override {
    const auto send = [&](size_t /*input*/, Timestamp watermark, const Batch& some) {
      bundle_.hold_watermark(watermark);
      context().output().send(some);
    };
    for (size_t row = 0; row < batch.size; ++row)
      unpack(contents_of(batch.values<Packet>()[row].value), {&type_, 1}, send);
  }

  ElementTypePtr type_;
  Bundle& bundle_;
};

class Ungrouper final : public Operator {
 public:
  using Operator::Operator;

 private:
  void process(const Batch& batch) override {
    Outlet& out = context().output();
    out.begin(batch);
    for (size_t row = 0; row < batch.size; ++row) {
      const PacketGroup& group = batch.values<PacketGroup>()[row];
      for (const Bytes& contents : group.value) out.add<Packet>() = {group.key, contents};
      out.end_row();
    }
    out.flush();
  }
};

class EmptySender final : public Operator {
 public:
  using Operator::Operator;

 private:
  void process(const Batch& /*batch*/) override {
    PacketSender sender;
    sender.begin();
    context().output().stamp(Timestamp::min(), Window::global(), {});
    sender.send(0, context().output());
    context().flush();
  }
};

}  // namespace

PacketSender::PacketSender() : name_(random_name(kNameSize)) {}

Encoder& PacketSender::begin() {
  bytes_.clear();
  bytes_.raw(name_);
  bytes_.big_endian64(count_++);
  return bytes_;
}

void PacketSender::send(std::string_view key, Outlet& out) {
  Packet& packet = out.add<Packet>();
  packet.key.data = key;
  packet.value.data = bytes_.view();
}

void PacketSender::send(uint32_t bucket, Outlet& out) { send(std::to_string(bucket), out); }

std::string_view contents_of(const Bytes& packet) {
  Decoder in(packet.data);
  in.raw(kHeadSize);
  return in.raw(in.remaining());
}

std::vector<std::string_view> contents_of(const PacketGroup& group) {
  std::vector<std::string_view> all;
  // A group that came over the wire has no pages, so its values stay where they are.
  for (const Bytes& packet : group.value) all.push_back(contents_of(packet));
  const auto head = [](std::string_view contents) { return std::string_view(contents.data() - kHeadSize, kHeadSize); };
  std::ranges::sort(all, {}, head);
  return all;
}

Selection LateFilter::timely_rows(const Batch& batch, Timestamp watermark, NodeContext& context) {
  if (watermark == Timestamp::min() || (batch.windows.is_uniform() && expiry_(batch.windows[0]) >= watermark))
    return Selection::all(batch.size);
  rows_.clear();
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (expiry_(batch.windows[row]) >= watermark) {
      rows_.push_back(row);
    } else {
      context.reject_late(batch, row, why_late(batch.windows[row], watermark));
    }
  }
  return Selection::of(rows_);
}

Implementation pack(ElementTypePtr type, Routing routing, Bundle& bundle) {
  return {.make_operator = [type = std::move(type), routing = std::move(routing), &bundle](NodeContext& context) {
    return std::make_unique<Packer>(context, *type, routing, bundle);
  }};
}

void unpack(std::string_view contents, std::span<const ElementTypePtr> types,
            FunctionRef<void(size_t, Timestamp, const Batch&)> take) {
  if (contents.empty()) return;
  Decoder in(contents);
  const size_t input = in.varint();
  if (input >= types.size()) Decoder::fail("a packet is for an input that does not exist");
  Timestamp watermark;
  Coder<Timestamp>::decode(in, watermark);
  decode_elements(*types[input], in, [&](const Batch& batch) { take(input, watermark, batch); });
}

Implementation unpack_all(ElementTypePtr type, Bundle& bundle) {
  return {.make_operator = [type = std::move(type), &bundle](NodeContext& context) {
    return std::make_unique<Unpacker>(context, type, bundle);
  }};
}

Implementation ungroup() {
  return {.make_operator = [](NodeContext& context) { return std::make_unique<Ungrouper>(context); }};
}

Implementation send_empty_packet() {
  return {.make_operator = [](NodeContext& context) { return std::make_unique<EmptySender>(context); }};
}

}  // namespace millrace::portable
