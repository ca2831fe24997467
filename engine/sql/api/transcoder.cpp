#include <millrace/engine/sql/api/transcoder.hpp>

namespace millrace::sql {

Transcoder::Transcoder(Layout from, Layout to) : from_(std::move(from)), to_(std::move(to)) {
  const Kind source = from_.type.kind;
  const Kind target = to_.type.kind;
  const auto is_signed = [](Kind kind) { return is_integer(kind) && kind != Kind::uint64; };
  if (is_signed(source) && is_signed(target)) method_ = Method::count;
  if (source != target) return;
  if (source == Kind::timestamp && to_.in_cell ? from_.tick % to_.tick == 0 : source == Kind::date)
    method_ = Method::count;
  if (source == Kind::float64) method_ = Method::real;
  if (source == Kind::string || source == Kind::bytes) method_ = Method::text;
  if (source == Kind::timestamp && method_ == Method::count) factor_ = from_.tick / to_.tick;
}

bool Transcoder::operator()(const void* from_slot, void* to_slot) {
  const void* const content = from_.view(from_slot);
  if (content == nullptr) {
    if (to_.type.nullable) to_.reset(to_slot);
    return to_.type.nullable;
  }
  int64_t count = 0;
  switch (method_) {
    case Method::real:
      Layout::store(Layout::load<double>(content), to_.open(to_slot));
      return true;
    case Method::text:
      to_.store_bytes(from_.load_bytes(content, scratch_), to_.open(to_slot));
      return true;
    case Method::count:
      if (!__builtin_mul_overflow(from_.load_count(content), factor_, &count) &&
          to_.store_count(count, to_.open(to_slot))) {
        return true;
      }
      [[fallthrough]];  // Which says what is wrong.
    default:
      detail::load_value(from_, from_slot, value_);
      detail::store_value(value_, to_, to_slot);
      return true;
  }
}

}  // namespace millrace::sql
