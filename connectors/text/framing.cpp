#include <millrace/connectors/text/framing.hpp>
#include <millrace/connectors/text/line_scan.hpp>
#include <millrace/engine/base/error.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

class LineFraming final : public Framing {
 public:
  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    const std::string_view known = line_scan::settled(bytes);
    const size_t found = line_scan::find_first(known.substr(scan.offset));
    if (found == kNone) {
      scan.offset = known.size();
      return std::nullopt;
    }
    const size_t begin = scan.offset + found;
    scan.offset = begin + (known.substr(begin).starts_with("\r\n") ? 2 : 1);
    return Terminator{begin, scan.offset};
  }

  size_t find_last(std::string_view bytes, Scan& scan) const override {
    if (bytes.empty()) return 0;
    const std::string_view known = line_scan::settled(bytes);
    const char* begin = known.data() + std::exchange(scan.offset, known.size());
    const char* end = known.data() + known.size();
    const char* last = nullptr;
    for (const char line_end : {'\n', '\r'}) {
      if (const void* found = ::memrchr(begin, line_end, static_cast<size_t>(end - begin))) {
        last = begin = static_cast<const char*>(found) + 1;
      }
    }
    return last != nullptr ? static_cast<size_t>(last - known.data()) : 0;
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    return line_scan::split(bytes, records);
  }

  std::optional<size_t> look_behind() const override { return 1; }
};

class DelimiterFraming final : public Framing {
 public:
  explicit DelimiterFraming(std::string delimiter) : delimiter_(std::move(delimiter)) {
    for (size_t shift = 1; shift < delimiter_.size() && !overlaps_itself_; ++shift) {
      overlaps_itself_ = delimiter_.starts_with(std::string_view(delimiter_).substr(shift));
    }
  }

  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    const size_t begin = find(bytes, scan.offset);
    if (begin == kNone) {
      scan.offset = std::max(scan.offset, bytes.size() - std::min(bytes.size(), delimiter_.size() - 1));
      return std::nullopt;
    }
    scan.offset = begin + delimiter_.size();
    return Terminator{begin, scan.offset};
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    size_t count = 0;
    while (count < records.size() && !bytes.empty()) {
      const size_t end = find(bytes, 0);
      records[count++] = bytes.substr(0, end);
      bytes.remove_prefix(end == kNone ? bytes.size() : end + delimiter_.size());
    }
    return count;
  }

  size_t count_lines(std::string_view bytes) const override {
    size_t count = 0;
    for (Scan scan; find_next(bytes, scan);) ++count;
    return count;
  }

  /// Where "aaa" holds the delimiter "aa" depends on all that came before.
  std::optional<size_t> look_behind() const override {
    return overlaps_itself_ ? std::nullopt : std::optional(delimiter_.size());
  }

 private:
  size_t find(std::string_view bytes, size_t from) const {
    if (from >= bytes.size()) return kNone;
    const void* found = ::memmem(bytes.data() + from, bytes.size() - from, delimiter_.data(), delimiter_.size());
    return found != nullptr ? static_cast<size_t>(static_cast<const char*>(found) - bytes.data()) : kNone;
  }

  std::string delimiter_;
  bool overlaps_itself_ = false;
};

}  // namespace

size_t Framing::find_last(std::string_view bytes, Scan& scan) const {
  size_t end = 0;
  while (const auto terminator = find_next(bytes, scan)) end = terminator->end;
  return end;
}

size_t Framing::count_lines(std::string_view bytes) const { return line_scan::count(bytes); }

std::shared_ptr<const Framing> line_framing() { return std::make_shared<LineFraming>(); }

std::shared_ptr<const Framing> delimiter_framing(std::string delimiter) {
  if (delimiter.empty()) throw GraphError("the record delimiter is empty");
  return std::make_shared<DelimiterFraming>(std::move(delimiter));
}

}  // namespace millrace
