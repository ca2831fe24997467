#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/join/net_changes.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {
constexpr size_t kMostRows = 8192;
constexpr size_t kMostBytes = size_t{1} << 20;
}  // namespace

NetChanges::NetChanges(const JoinSpec& spec, Outlet& out)
    : out_(out),
      codec_(Columns(spec.columns.begin(), spec.columns.end())),
      key_(Columns(spec.columns.begin(), spec.columns.end()), spec.key.value_or(std::vector<size_t>()), 0) {}

void NetChanges::add(const Cell* record, int64_t weight) {
  // Not between a row that goes and the one that may replace it.
  if ((changes_.size() >= kMostRows || bytes_ >= kMostBytes) && (weight < 0 || changes_.back().weight >= 0)) flush();
  encoded_.clear();
  codec_.encode(record, encoded_);
  const Key bytes = Key::of(encoded_.view());
  const uint32_t row = rows_.insert(bytes, bytes.hash());
  if (row == changes_.size()) {
    key_column_.clear();
    key_.add_keys(record, 1, key_column_);
    changes_.push_back({row, keys_.insert(*key_column_.span().keys, *key_column_.span().hashes), 0});
    bytes_ += encoded_.size();
  }
  changes_[row].weight += weight;
}

void NetChanges::flush() {
  if (changes_.empty()) return;
  std::erase_if(changes_, [](const Change& change) { return change.weight == 0; });
  const auto order = [](const Change& change) { return std::tuple(change.key, change.weight > 0, change.row); };
  std::sort(changes_.begin(), changes_.end(), [&](const Change& a, const Change& b) { return order(a) < order(b); });
  for (size_t i = 0; i < changes_.size(); ++i) {
    const Change& change = changes_[i];
    // A new stamp lets the batch end here.
    if (i == 0 || changes_[i - 1].weight > 0) out_.stamp(Window::global().max_timestamp(), Window::global(), {});
    for (int64_t left = std::abs(change.weight); left > 0; --left) {
      Cell* const record = add_record(out_);
      Decoder in(rows_.key(change.row).bytes());
      codec_.decode(in, record, out_.arena(), Text::copied);
      record[codec_.size()] = Cell::of_integer(change.weight < 0 ? -1 : 1);
    }
  }
  out_.flush();
  changes_.clear();
  rows_ = {};
  keys_ = {};
  bytes_ = 0;
}

}  // namespace millrace::sql
