#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/coders/coder.hpp>
#include <millrace/engine/coders/collections.hpp>

// How an Iterable that outgrows memory moves to disk, and how saved state refers to its pages instead of copying them.
// Coders and CombineFns get no context, so the task in hand sets these up for its thread.

namespace millrace {

class SegmentStore;

namespace detail {

/// Where pages go, and their rough size.
struct Pager {
  SegmentStore* store = nullptr;
  size_t page_size = 0;
};

/// Set while memory is short.
inline constinit thread_local const Pager* current_pager = nullptr;

/// Sets current_pager, perhaps to null, while it lives.
class PagerScope {
 public:
  explicit PagerScope(const Pager* pager) : outer_(std::exchange(current_pager, pager)) {}
  PagerScope(const PagerScope&) = delete;
  PagerScope& operator=(const PagerScope&) = delete;
  ~PagerScope() { current_pager = outer_; }

 private:
  const Pager* outer_;
};

using PageList = std::vector<std::shared_ptr<const Segment>>;

/// During `encode`, this thread writes a page of an Iterable as its place in `pages`, which gains those that it lacks.
void encode_with_pages(PageList& pages, FunctionRef<void()> encode);
void decode_with_pages(const PageList& pages, FunctionRef<void()> decode);
/// Roughly the memory that the value which `encode` writes has to itself.
size_t weigh(FunctionRef<void(Encoder&)> encode);

/// The values of a vector, type erased.
struct ValueRun {
  size_t count;
  size_t slot_size;
  FunctionRef<void(size_t, Encoder&)> encode;
};
/// False while memory is not short.
bool fills_page(const ValueRun& values);
void append_pages(const ValueRun& values, std::vector<ValuePage>& pages);
std::shared_ptr<const Encoder> read_page(const ValuePage& page);

bool encodes_with_pages();
/// In place of an iterable's count: -2 in four bytes, then as varints the number of pages, and each one's place and
/// count. An ordinary iterable of the remaining values must follow.
void encode_pages(const std::vector<ValuePage>& pages, Encoder& out);
/// Reads nothing if an ordinary iterable comes next.
std::vector<ValuePage> decode_pages(Decoder& in);

template <class T>
struct Paging {
  template <class Value>
  static void add(Iterable<T>& all, Value&& value) {
    all.values_.push_back(std::forward<Value>(value));
    if (current_pager != nullptr) [[unlikely]]
      seal_if_large(all);
  }

  static void append(Iterable<T>& all, const Iterable<T>& others) {
    if (others.pages_) {
      seal(all);
      attach(all, others.pages_->list);
    }
    for (const T& other : others.values_) add(all, other);
  }

  static void encode(const Iterable<T>& all, Encoder& out) {
    const bool is_large = current_pager != nullptr && encodes_with_pages() && with_run(all, fills_page);
    if (!is_large && !(all.pages_ && encodes_with_pages())) {
      encode_items(all, out);
      return;
    }
    std::vector<ValuePage> pages;
    if (all.pages_) pages = all.pages_->list;
    if (is_large) with_run(all, [&](const ValueRun& run) { append_pages(run, pages); });
    encode_pages(pages, out);
    is_large ? encode_count(0, out) : encode_items(all.values_, out);
  }

  static void decode(Decoder& in, Iterable<T>& all) {
    all.pages_.reset();
    attach(all, decode_pages(in));
    decode_items(in, all.values_, [](Decoder& from, T& item) { Coder<T>::decode(from, item); });
  }

 private:
  static void encode_items(const auto& values, Encoder& out) {
    encode_count(values.size(), out);
    for (const T& item : values) Coder<T>::encode(item, out);
  }

  static auto with_run(const Iterable<T>& all, const auto& use) {
    const auto encode_one = [&](size_t i, Encoder& out) { Coder<T>::encode(all.values_[i], out); };
    return use(ValueRun{all.values_.size(), sizeof(T), encode_one});
  }

  [[gnu::noinline]] static void seal_if_large(Iterable<T>& all) {
    const size_t count = all.values_.size();
    if ((count % 64 == 0 || (count & (count - 1)) == 0) && with_run(all, fills_page)) seal(all);
  }

  static void seal(Iterable<T>& all) {
    std::vector<ValuePage> pages;
    with_run(all, [&](const ValueRun& run) { append_pages(run, pages); });
    attach(all, pages);
    all.values_ = std::vector<T>();
  }

  static void attach(Iterable<T>& all, const std::vector<ValuePage>& pages) {
    for (const ValuePage& page : pages) {
      if (!all.pages_) all.pages_.reset(new typename Iterable<T>::Pages{.read = &read});
      all.pages_->list.push_back(page);
      all.pages_->count += page.count;
    }
  }

  static std::shared_ptr<const std::vector<T>> read(const ValuePage& page) {
    const std::shared_ptr<const Encoder> bytes = read_page(page);
    Decoder in(bytes->view());
    const auto values = std::make_shared<std::vector<T>>();
    values->reserve(page.count);
    for (size_t i = 0; i < page.count; ++i) {
      T value{};
      Coder<T>::decode(in, value);
      values->push_back(std::move(value));
    }
    return values;
  }
};

}  // namespace detail

}  // namespace millrace
