#include <millrace/engine/transforms/views.hpp>

namespace millrace::detail {

namespace {
/// Up to this many keys the index is kept sparse, so that a look-up seldom mispredicts a second probe.
constexpr size_t kSparseKeys = (size_t{1} << 16) - 1;
constexpr size_t kSparseness = 4;
}  // namespace

void refuse_singleton(bool has_several) {
  throw Error(has_several ? "a singleton side input has several values in this window; combine them first, or use "
                            "View::as_iterable()"
                          : "a singleton side input has no value in this window; give View::as_singleton() a default");
}

void refuse_repeated_key(std::string_view key) {
  throw Error("a map side input has the key " + std::string(key) +
              " twice in one window; combine its values first, or use View::as_multimap()");
}

void refuse_missing_key(std::string_view key) { throw BadRecord("the side input has no key " + std::string(key)); }

const uint32_t* ViewIndex::insert(KeyReader read_keys, const Batch& batch, Selection rows) {
  thread_local std::vector<uint32_t> ids;
  KeyColumn& keys = cleared_scratch();
  read_keys(batch, keys);
  ids.resize(rows.size);
  index_.insert(keys.span(), rows, ids.data());
  index_.reserve(kSparseness * std::min(index_.size(), kSparseKeys));
  return ids.data();
}

KeyColumn& ViewIndex::cleared_scratch() {
  thread_local KeyColumn column;
  column.clear();
  return column;
}

}  // namespace millrace::detail
