#include <millrace/connectors/text/framing.hpp>
#include <millrace/connectors/text/line_scan.hpp>
#include <millrace/engine/text/pattern.hpp>

namespace millrace {
namespace {

/// How much of a line the pattern sees.
constexpr size_t kLookAhead = 4096;

class MultilineFraming final : public Framing {
 public:
  explicit MultilineFraming(const std::string& start) : start_(start) {}

  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    return find(bytes, scan, false);
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    size_t count = 0;
    while (count < records.size() && !bytes.empty()) {
      Scan scan;
      const size_t last_end = bytes.ends_with("\r\n") ? 2 : (bytes.back() == '\n' || bytes.back() == '\r' ? 1 : 0);
      const Terminator end = find(bytes, scan, true).value_or(Terminator{bytes.size() - last_end, bytes.size()});
      records[count++] = bytes.substr(0, end.begin);
      bytes.remove_prefix(end.end);
    }
    return count;
  }

  size_t provisional_end(std::string_view bytes) const override {
    Scan scan;
    return lines_->find_last(bytes, scan);
  }

 private:
  /// A line end is a terminator if the line after it starts a record.
  std::optional<Terminator> find(std::string_view bytes, Scan& scan, bool is_all) const {
    while (const std::optional<Terminator> end = lines_->find_next(bytes, scan)) {
      const std::string_view next = bytes.substr(end->end, kLookAhead);
      const size_t size = line_scan::find_first(next);
      if (size == std::string_view::npos && next.size() < kLookAhead && (!is_all || next.empty())) {
        scan.offset = end->begin;
        break;
      }
      if (starts_record(next.substr(0, size))) return end;
    }
    return std::nullopt;
  }

  bool starts_record(std::string_view line) const {
    try {
      return static_cast<bool>(start_.find(line));
    } catch (const BadRecord&) {
      return false;  // The pattern has backtracked beyond its limit.
    }
  }

  Pattern start_;
  std::shared_ptr<const Framing> lines_ = line_framing();
};

}  // namespace

std::shared_ptr<const Framing> multiline_framing(const std::string& start) {
  return std::make_shared<MultilineFraming>(start);
}

}  // namespace millrace
