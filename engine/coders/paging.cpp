#include <millrace/engine/checkpoint/segment.hpp>
#include <millrace/engine/coders/paging.hpp>

#include <unordered_map>

namespace millrace::detail {

namespace {

constexpr uint32_t kPagedMark = 0xFFFF'FFFE;

struct Places {
  PageList* pages;
  /// Filled on first use.
  std::unordered_map<const Segment*, size_t> of_page;
};

constinit thread_local Places* current_places = nullptr;
constinit thread_local const PageList* current_pages = nullptr;

template <class Pointer>
void with_value(Pointer& variable, std::type_identity_t<Pointer> value, FunctionRef<void()> work) {
  const Pointer outer = std::exchange(variable, value);
  try {
    work();
  } catch (...) {
    variable = outer;
    throw;
  }
  variable = outer;
}

}  // namespace

void encode_with_pages(PageList& pages, FunctionRef<void()> encode) {
  Places places{&pages};
  with_value(current_places, &places, encode);
}

void decode_with_pages(const PageList& pages, FunctionRef<void()> decode) { with_value(current_pages, &pages, decode); }

bool encodes_with_pages() { return current_places != nullptr; }

size_t weigh(FunctionRef<void(Encoder&)> encode) {
  const PagerScope no_pager(nullptr);
  PageList pages;
  Encoder bytes;
  encode_with_pages(pages, [&] { encode(bytes); });
  return bytes.size();
}

bool fills_page(const ValueRun& values) {
  if (current_pager == nullptr || values.count == 0) return false;
  const size_t sample = weigh([&](Encoder& out) { values.encode(values.count - 1, out); });
  return values.count * (values.slot_size + sample) >= current_pager->page_size;
}

void append_pages(const ValueRun& values, std::vector<ValuePage>& pages) {
  const Pager* pager = current_pager;
  const size_t most = pager != nullptr ? 2 * pager->page_size : SIZE_MAX;
  // A page stands alone: it refers to no other.
  with_value(current_places, nullptr, [&] {
    for (size_t next = 0; next < values.count;) {
      Encoder bytes;
      size_t count = 0;
      for (; next < values.count && bytes.size() + (count * values.slot_size) < most; ++count) {
        values.encode(next++, bytes);
      }
      pages.push_back({std::make_shared<const Segment>(std::move(bytes)), count});
      if (pager != nullptr) pager->store->write_out(*pages.back().bytes);
    }
  });
}

std::shared_ptr<const Encoder> read_page(const ValuePage& page) { return page.bytes->read(); }

void encode_pages(const std::vector<ValuePage>& pages, Encoder& out) {
  auto& [list, of_page] = *current_places;
  for (size_t place = of_page.size(); place < list->size(); ++place) of_page.emplace((*list)[place].get(), place);
  out.big_endian32(kPagedMark);
  out.varint(pages.size());
  for (const ValuePage& page : pages) {
    const auto [found, is_new] = of_page.try_emplace(page.bytes.get(), list->size());
    if (is_new) list->push_back(page.bytes);
    out.varint(found->second);
    out.varint(page.count);
  }
}

std::vector<ValuePage> decode_pages(Decoder& in) {
  std::vector<ValuePage> pages;
  if (current_pages == nullptr || Decoder(in).big_endian32() != kPagedMark) return pages;
  in.big_endian32();
  for (uint64_t left = in.varint(); left > 0; --left) {
    const uint64_t place = in.varint();
    if (place >= current_pages->size()) Decoder::fail("saved values refer to a page that is missing");
    pages.push_back({(*current_pages)[place], in.varint()});
  }
  return pages;
}

}  // namespace millrace::detail
